import nbformat
from nbclient import NotebookClient

from support.shell import ROOT, environment


def test_the_guided_notebook_runs_and_its_runs_display_themselves(tmp_path):
    notebook = nbformat.read(ROOT / "examples/notebook/first_look.ipynb", as_version=4)
    nbformat.validate(notebook)
    client = NotebookClient(
        notebook, timeout=200, startup_timeout=200, resources={"metadata": {"path": tmp_path}}
    )
    client.execute(env=environment(IPYTHONDIR=str(tmp_path / "ipython")))
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    views = [
        output["data"]["text/html"] for output in outputs if "text/html" in output.get("data", {})
    ]
    assert "of trials failed" in views[0] and "The gate failed" in views[-1]
    assert not [output for output in outputs if output.get("name") == "stderr"]
