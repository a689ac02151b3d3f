def choose_structure(table, declaring, cores):
    return "full", ""
