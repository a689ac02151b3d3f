"""The manual is true to the code.

The `python` blocks of a page run in order, in one namespace and an empty folder. They may assume
the usual imports and a table `df`. A block with a comment such as `# ValueError: some words` must
raise that error. A fragment that cannot run is fenced as `py`, which renders the same.
"""

import builtins
import inspect
import json
import re
from functools import reduce
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import bayesmix as bm
from bayesmix.em import EMFit, Selection
from bayesmix.present.comparison.comparison import Comparison

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
API = ROOT / "docs" / "api.md"
RESULTS = [bm.Fit, EMFit, Selection, Comparison]
IMPORTS = {"az": "arviz", "bm": "bayesmix", "np": "numpy", "pd": "pandas", "pm": "pymc"}
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def file_name(path):
    return path.name


def text_of(page):
    text = page.read_text(encoding="utf-8")
    if page.suffix == ".md":
        return text
    cells = json.loads(text)["cells"]
    return "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")


def prose(page):
    return FENCE.sub("", text_of(page))


def python_blocks(page):
    """Each block, padded so that a traceback gives its line in the page."""
    text = text_of(page)
    return [
        "\n" * text.count("\n", 0, block.start(2)) + block[2]
        for block in FENCE.finditer(text)
        if block[1] == "python"
    ]


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def public_objects():
    found = {name: getattr(bm, name) for name in bm.__all__}
    for prefix in ("datasets", "plots"):
        module = getattr(bm, prefix)
        found |= {f"{prefix}.{name}": getattr(module, name) for name in module.__all__}
    return found | {"estimator.BayesianMixture": bm.estimator.BayesianMixture}


def written_signature(function):
    """As the reference writes it: no annotations, no `self`, and double quotes."""
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return str(inspect.Signature(bare)).replace("'", '"')


def test_the_reference_has_every_public_name_and_no_other():
    assert set(re.findall(r"`bm\.([\w.]+)", text_of(API))) == public_objects().keys()


def test_the_reference_has_the_true_signatures():
    written = dict(re.findall(r"`bm\.([\w.]+)(\(.*?\))`", text_of(API)))
    for name, target in public_objects().items():
        if inspect.isfunction(target) or name in written:
            assert written_signature(target).startswith(written[name].removesuffix("...)")), name


@pytest.mark.parametrize("result", RESULTS)
def test_the_reference_has_every_member_of_a_result_and_no_other(result):
    section = re.search(rf"^#+ {result.__name__}$(.*?)^#", text_of(API), re.MULTILINE | re.DOTALL)
    first_cells = "".join(re.findall(r"^\| (.*?) \|", section[1], re.MULTILINE))
    expected = {
        name + (written_signature(member) if inspect.isfunction(member) else "")
        for name, member in (result.__dataclass_fields__ | dict(inspect.getmembers(result))).items()
        if not name.startswith("_")
    }
    assert set(re.findall(r"`(.*?)`", first_cells)) == expected


@pytest.mark.parametrize("page", PAGES + NOTEBOOKS, ids=file_name)
def test_relative_links_resolve(page):
    without_code = re.sub(r"`[^`]*`", "", prose(page))
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", without_code):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@pytest.mark.parametrize("page", PAGES + NOTEBOOKS, ids=file_name)
def test_the_names_that_a_page_uses_exist(page):
    for name in re.findall(r"\bbm\.(\w+(?:\.\w+)*)", text_of(page)):
        reduce(getattr, name.split("."), bm)


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=file_name)
def test_notebooks_are_stored_run_and_free_of_local_paths(notebook):
    cells = json.loads(notebook.read_text(encoding="utf-8"))["cells"]
    code = [cell for cell in cells if cell["cell_type"] == "code"]
    assert [cell["execution_count"] for cell in code] == list(range(1, len(code) + 1))
    outputs = [output for cell in code for output in cell["outputs"]]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not re.search(r"\.py:\d+|site-packages", json.dumps(outputs))


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if python_blocks(page)], ids=file_name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    namespace = {alias: import_module(name) for alias, name in IMPORTS.items()}
    namespace["df"] = bm.datasets.faithful()
    for block in python_blocks(page):
        code = compile(block, str(page), "exec")
        if error := re.search(r"# (\w+Error): (.*?)(?: \.\.\.)?$", block, re.MULTILINE):
            with pytest.raises(getattr(builtins, error[1]), match=re.escape(error[2])):
                exec(code, namespace)
        else:
            exec(code, namespace)
        plt.close("all")
