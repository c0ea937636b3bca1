"""The explorer's page, driven in headless Chromium."""

import json
import os
import shutil
import subprocess

import pytest
from samples import TILES, ZIGZAG, multiply, product
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

import matlower as ml

CPU = "x86-64-v3"


class Page:
    def __init__(self, driver, directory):
        self.driver = driver
        self.path = directory / "page.html"

    def open(self, explorer):
        explorer.save(self.path)
        self.driver.get(self.path.as_uri())
        self.wait()
        return self

    def wait(self):
        WebDriverWait(self.driver, 60, 0.05).until(
            lambda _: self.all("body[data-ready]")
        )

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def one(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.driver.execute_script(script, selector)

    def containing(self, selector, text):
        position = [text in found for found in self.texts(selector)].index(True)
        return self.all(selector)[position]

    def press(self, *keys):
        ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def tab_to(self, selector):
        """Moves the focus as a keyboard's user would."""
        script = """
            const target = document.querySelector(arguments[0]), now = document.activeElement;
            if (now.matches(arguments[0])) return "here";
            const order = now.compareDocumentPosition(target);
            return order & Node.DOCUMENT_POSITION_FOLLOWING ? "later" : "earlier";"""
        for _ in range(40):
            where = self.driver.execute_script(script, selector)
            if where == "here":
                return
            keys = ActionChains(self.driver, duration=0)
            if where == "earlier":
                keys.key_down(Keys.SHIFT)
            keys.send_keys(Keys.TAB).key_up(Keys.SHIFT).perform()
        pytest.fail(f"the Tab key never reaches {selector}")


@pytest.fixture(scope="module")
def driver():
    browser, program = shutil.which("chromium"), shutil.which("chromedriver")
    if not (browser and program):
        stop = pytest.fail if os.environ.get("MATLOWER_REQUIRE_TOOLS") else pytest.skip
        stop("needs Debian's chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    for flag in (
        "--headless",
        "--no-sandbox",
        "--disable-dev-shm-usage",
        "--disable-gpu",
        "--disable-background-networking",
        "--window-size=1000,800",
    ):
        options.add_argument(flag)
    options.set_capability(
        "goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"}
    )
    # Chromium's socket can't have a path as long as a test's directory.
    service = webdriver.ChromeService(program, env={**os.environ, "TMPDIR": "/tmp"})
    with webdriver.Chrome(options, service) as chromium:
        yield chromium


@pytest.fixture
def page(driver, tmp_path):
    driver.get("about:blank")
    driver.get_log("performance")
    opened = Page(driver, tmp_path)
    yield opened
    assert driver.get_log("browser") == []
    events = [
        json.loads(entry["message"])["message"]
        for entry in driver.get_log("performance")
    ]
    requests = {
        event["params"]["request"]["url"]
        for event in events
        if event["method"] == "Network.requestWillBeSent"
    }
    assert {url for url in requests if not url.startswith("data:")} == {
        opened.path.as_uri()
    }


def test_with_the_mouse(page):
    page.open(
        ml.explore(ml.Module.parse(ZIGZAG + product(19, 8, 7, name="other")), CPU)
    )
    assert page.texts("#tabs button") == [
        *("Source", "Canonicalize", "AMX", "Gather", "Hoist", "Shapes", "Transposes"),
        *("Stacks", "Linalg", "Plan", "Emitted IR", "Math", "Assembly", "Counts"),
    ]
    assert "fmul" in page.texts(".row .k")

    page.one("#tab-transposes").click()
    assert any("%back = call" in line for line in page.texts(".row.removed"))
    page.one(".remarks .link").click()
    assert "matrix.transpose" in page.one("#selection").text
    page.one("#diff").click()
    assert not page.all(".row.removed")
    page.one("#tab-canonicalize").click()
    assert "Unchanged: " in page.one(".caption").text

    page.one("#tab-shapes").click()
    page.containing(".node", "%b load").click()
    assert [text.split()[0] for text in page.texts("#selection li")] == [
        *("%b", "%scaled", "%a", "%t")
    ]

    page.containing("option", "@other").click()
    page.one("#tab-plan").click()
    assert "C 19×7" in page.texts(".product text")
    page.one(".product .link").click()
    assert page.all(".product.marked")
    page.one("#clear").click()
    page.one("#tab-source").click()
    page.containing(".row", "%c = call").click()
    for tab, instruction in [("emit", "fmul"), ("assembly", "vmulps")]:
        page.one(f"#tab-{tab}").click()
        assert any(instruction in line for line in page.texts(".row.marked"))
    page.one("#clear").click()
    assert not page.all(".marked")

    page.one("#tab-counts").click()
    assert page.texts(".counts tr:nth-child(2) td") == [
        "Source",
        "5",
        "1",
        "2",
        "1",
        "–",
        "0",
    ]

    light = page.one("body").value_of_css_property("background-color")
    page.one("#theme").click()
    assert page.one("body").value_of_css_property("background-color") != light


def test_with_the_keyboard(page):
    page.open(
        ml.explore(ml.Module.parse(product(19, 8, 7, name="first") + ZIGZAG), CPU)
    )
    page.tab_to(".listing")
    page.press(*[Keys.DOWN] * 4, Keys.ENTER)
    assert "%c = call" in page.one(".row.marked").text

    page.tab_to("#tabs button")
    page.press(Keys.END, Keys.LEFT)
    assert page.texts("[aria-selected=true]") == ["Assembly"]
    places = []
    for button in ("#next", "#previous"):
        page.tab_to(button)
        page.press(Keys.ENTER)
        places.append(page.one(".row.marked.found").get_attribute("style"))
    assert places[0] != places[1]
    page.tab_to("#find")
    page.press("retq", Keys.ENTER)
    assert "retq" in page.one(".row.found").text
    page.tab_to("#clear")
    page.press(Keys.SPACE)
    assert not page.all(".marked")

    page.tab_to("#function")
    page.press(Keys.DOWN)
    page.tab_to("#theme")
    page.press(Keys.ENTER)
    assert page.all("html.dark")
    page.tab_to("#tabs button")
    page.press(Keys.HOME, *[Keys.RIGHT] * 5)
    page.tab_to("#round")
    unknown = []
    for key in (Keys.HOME, Keys.RIGHT, Keys.END):
        page.press(key)
        unknown.append(page.texts(".node .shape").count("?"))
    assert unknown == [5, 4, 0]
    page.tab_to(".node")
    page.press(Keys.RIGHT, Keys.ENTER)
    assert "%b is 2×3: operand of %scaled" in page.one("#selection").text
    page.press(Keys.ESCAPE)
    assert not page.all(".marked")

    page.tab_to("#tabs button")
    page.press(Keys.RIGHT)
    page.tab_to("#diff")
    assert page.all(".row.removed")
    page.press(Keys.SPACE)
    assert not page.all(".row.removed")


def test_names_stay_text(page):
    text = product(name='"<script>"').replace("%c", '%"</script><img src=x>"')
    page.open(ml.explore(ml.Module.parse(text, name="</title><img src=x>"), CPU))
    assert page.texts("option") == ["@<script>"]
    assert page.one("#title").text == "</title><img src=x>"
    assert page.containing(".row", '%"</script><img src=x>" = call')
    for tab in page.all("#tabs button"):
        tab.click()
        assert page.texts("#panes") != [""]
        assert not page.all("img")


def test_side_by_side_and_a_lowering_that_fails(page):
    page.open(ml.explore(ml.Module.parse(TILES), CPU, compare={"amx_emulate": True}))
    page.one("#tab-assembly").click()
    refused, emulated = page.texts(".caption")
    assert "which needs amx-" in refused
    assert f"{CPU}, amx_emulate" in emulated
    assert page.all(".pane:nth-child(2) .row")


def test_two_in_one_notebook(page):
    views = [
        ml.explore(ml.Module.parse(text), CPU)._repr_html_()
        for text in (product(), ZIGZAG)
    ]
    head = '<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">'
    page.path.write_text(
        f'{head}<p class="marked row">cell</p>{"".join(views)}', "utf-8"
    )
    page.driver.get(page.path.as_uri())
    assert page.one("p").value_of_css_property("position") == "static"
    selected = []
    for frame, tab in zip(page.all("iframe"), ["#tab-plan", None]):
        page.driver.switch_to.frame(frame)
        page.wait()
        if tab:
            page.one(tab).click()
        selected += page.texts("[aria-selected=true]")
        page.driver.switch_to.default_content()
    assert selected == ["Plan", "Source"]


def test_five_hundred_operations(page):
    steps = "\n".join(
        f"%v{i + 1} = {multiply(f'%v{i}', '%v0', 4, 4, 4)}" for i in range(500)
    )
    module = ml.Module.parse(f"""
        define void @chain(ptr %p) {{
          %v0 = load <16 x float>, ptr %p
          {steps}
          store <16 x float> %v500, ptr %p
          ret void
        }}""")
    page.open(ml.explore(module, CPU))
    page.one("#tab-shapes").click()
    page.containing(".node", "%v400 ").click()
    page.one("#tab-assembly").click()
    assert page.all(".row.marked")
    assert len(page.texts(".row")) < 300
    assert page.path.stat().st_size < 1_000_000


def test_a_real_program_makes_a_small_page(tmp_path):
    flags = [
        "-O2",
        "-fenable-matrix",
        "-mllvm",
        "-enable-matrix=false",
        "-S",
        "-emit-llvm",
    ]
    source = ["-Itests/programs", "tests/programs/learning/attention_head.c"]
    subprocess.run(["clang", *flags, *source, "-o", tmp_path / "head.ll"], check=True)
    explorer = ml.explore(ml.Module.load(tmp_path / "head.ll"), CPU)
    assert len(explorer.html().encode()) < 1_000_000
    assert str(explorer).startswith(f"@attention on {CPU}\n")


@pytest.mark.parametrize("cpu", ["x86-64", "znver4", "neoverse-v2"])
def test_counts_of_the_assembly(cpu):
    module = ml.Module.parse("""
        define void @square(ptr %p, ptr %out) {
          %a = load <4 x float>, ptr %p
          %b = fmul <4 x float> %a, %a
          store <4 x float> %b, ptr %out
          ret void
        }""")
    counts = str(ml.explore(module, cpu)).splitlines()[-1].split()
    # Instructions, matrix operations, loads, stores, spills and stack bytes.
    assert counts == ["Assembly", "4", "-", "1", "1", "0", "0"]


def test_wrong_arguments():
    with pytest.raises(ml.InvalidTypeError, match="takes a Module, not str"):
        ml.explore(product())
    with pytest.raises(ml.InvalidValueError, match="defines no function"):
        ml.explore(ml.Module.parse(""))
    with pytest.raises(ml.InvalidValueError, match="unknown CPU 'abacus'"):
        ml.explore(ml.Module.parse(product()), compare="abacus")
