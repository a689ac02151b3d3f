"""Compiled code: the row pass, the families, small linear algebra and random variates."""
