"""The notebooks run in JupyterLab, on loopback, and their explorers follow its theme.

Screenshots go to Bazel's folder of test outputs.
"""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from browser import Page, chromium
from samples import require
from selenium.webdriver.support.wait import WebDriverWait

import matlower as ml

NOTEBOOKS = sorted(Path("docs/notebooks").glob("*.ipynb"))
SECONDS = 250
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    # Otherwise only the cells in sight are in the document.
    "notebook-extension/tracker": {"windowingMode": "none"},
}
NOTEBOOK = "window.jupyterapp?.shell.currentWidget"


def wait_for_server(server, runtime):
    deadline = time.monotonic() + SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        # The server writes this file after the one with its address.
        if any(runtime.glob("jpserver-*-open.html")):
            return json.loads(next(runtime.glob("jpserver-*.json")).read_text())
        time.sleep(0.1)
    pytest.fail("JupyterLab did not start")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The address and the token of a server that has copies of the notebooks."""
    program = Path(os.environ.get("JUPYTER_LAB") or require("jupyter-lab")).resolve()
    home = tmp_path_factory.mktemp("lab")
    for notebook in NOTEBOOKS:
        shutil.copyfile(notebook, home / notebook.name)
    for name, values in SETTINGS.items():
        file = home / "settings" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        file.parent.mkdir(parents=True)
        file.write_text(json.dumps(values))
    environment = {
        "HOME": str(home),
        "JUPYTERLAB_SETTINGS_DIR": str(home / "settings"),
        "JUPYTER_RUNTIME_DIR": str(home / "runtime"),
        "PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(Path(ml.__file__).absolute().parent.parent),
    }
    flags = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"),
        "--LabApp.expose_app_in_browser=True",
        "--LabApp.extension_manager=readonly",
    ]
    with subprocess.Popen([program, *flags], cwd=home, env=environment) as server:
        try:
            info = wait_for_server(server, home / "runtime")
            yield f"http://127.0.0.1:{info['port']}", info["token"]
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def driver():
    with chromium(1300, 1000) as opened:
        opened.set_script_timeout(SECONDS)
        yield opened


def wait(driver, condition):
    WebDriverWait(driver, SECONDS, 0.1).until(
        lambda _: driver.execute_script(f"return {condition}")
    )


def command(driver, name, **arguments):
    script = "return jupyterapp.commands.execute(...arguments).then(() => null)"
    driver.execute_script(script, name, arguments)


def test_all_are_found():
    assert len(NOTEBOOKS) == 5


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook(path, lab, driver, tmp_path):
    address, token = lab
    page = Page(driver, tmp_path)
    driver.get(f"{address}/doc/tree/{path.name}?token={token}")
    wait(driver, f"{NOTEBOOK}?.sessionContext?.kernelDisplayStatus === 'idle'")
    command(driver, "notebook:run-all-cells")
    cells = driver.execute_script(f"return {NOTEBOOK}.content.model.toJSON().cells")
    code = [cell for cell in cells if cell["cell_type"] == "code"]
    outputs = [output for cell in code for output in cell["outputs"]]
    assert [o for o in outputs if "ename" in o or o.get("name") == "stderr"] == []
    assert [cell["execution_count"] for cell in code] == [*range(1, len(code) + 1)]

    wait(driver, "document.querySelector('.jp-OutputArea iframe')")
    folder = Path(os.environ.get("TEST_UNDECLARED_OUTPUTS_DIR", tmp_path))
    for theme in ("Dark", "Light"):
        command(driver, "apputils:change-theme", theme=f"JupyterLab {theme}")
        wait(driver, f"document.body.dataset.jpThemeName === 'JupyterLab {theme}'")
        wait(driver, "!document.querySelector('#jupyterlab-splash')")
        for number, frame in enumerate(page.all(".jp-OutputArea iframe")):
            driver.execute_script("arguments[0].scrollIntoView({block: 'end'})", frame)
            driver.switch_to.frame(frame)
            page.wait()
            is_dark = json.dumps(theme == "Dark")
            wait(driver, f"document.documentElement.matches('.dark') === {is_dark}")
            driver.execute_script("document.getElementById('tab-plan').click()")
            assert page.all(".figure")
            driver.switch_to.default_content()
            driver.save_screenshot(folder / f"{path.stem}-{number}-{theme}.png")
    command(driver, "docmanager:save")
    driver.execute_script(f"return {NOTEBOOK}.sessionContext.shutdown()")
