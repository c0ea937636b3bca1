"""The explorer's page, driven in headless Chromium."""

import json

import numpy as np
import pytest
from browser import Page, chromium
from samples import CPLUSPLUS, LOOPS, TILES, ZIGZAG, multiply, product
from selenium.webdriver import Keys

import matlower as ml

CPU = "x86-64-v3"


@pytest.fixture(scope="module")
def driver():
    with chromium() as opened:
        yield opened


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
    tabs = page.texts("#tabs button")
    assert tabs[0] == "IR"
    assert tabs[-5:] == ["Plan", "Emitted IR", "Math", "Assembly", "Counts"]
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
    assert page.texts(".product text") == ["pa 19×8", "pb 8×7", "out", "19×7"]
    page.one(".product .link").click()
    assert page.all(".product.marked")
    page.one("#clear").click()
    page.one("#tab-ir").click()
    page.containing(".row", "%c = call").click()
    for tab, instruction in [("emit", "fmul"), ("assembly", "vmulps")]:
        page.one(f"#tab-{tab}").click()
        assert any(instruction in line for line in page.texts(".row.marked"))
    page.one("#clear").click()
    assert not page.all(".marked")

    page.one("#tab-counts").click()
    assert page.texts(".counts tr:nth-child(2) td") == [
        "IR",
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
    page.press(Keys.HOME, *[Keys.RIGHT] * page.texts("#tabs button").index("Shapes"))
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


@ml.jit
def predict(P, Q, dt):
    # </script><img src=x>
    F = np.eye(12) + dt * np.eye(12, k=6)
    spread = F @ P
    return spread @ F.T + Q


def test_python_is_linked_line_by_line(page):
    page.open(ml.explore(predict, np.eye(12), np.eye(12), 0.1, cpu=CPU))
    shown = page.texts(".source .row")
    assert shown[0] == "test_explorer.py"
    assert "def predict" in shown[1]
    assert "return spread" in shown[-1]
    assert len(page.all(".source .linked")) == 3
    assert not page.all("img")

    page.containing(".row", "spread = F @ P").click()
    for tab, text in [("ir", "matrix.multiply"), ("assembly", "vfmadd")]:
        page.one(f"#tab-{tab}").click()
        marked = page.texts(".pane:not(.beside) .row.marked")
        assert any(text in line for line in marked)
    page.one("#tab-plan").click()
    assert page.texts(".step.marked > code") == ["spread[12x12] = F[12x12] @ P[12x12]"]
    assert "for k where F[i, k] is not 0" in page.one(".marked .nest").text
    assert "of the peak" in page.one(".marked dl").text
    assert len(page.all(".marked .chosen")) == 1
    cells = [
        page.one(f".marked .{kind}").get_attribute("d").count("M")
        for kind in ("zero", "one", "nonzero")
    ]
    assert cells == [126, 12, 6]

    page.one("#tab-ir").click()
    page.containing(".row", "%Q.loaded = ").click()
    assert not page.all(".beside .marked")
    page.containing(".row", "@llvm.matrix.transpose").click()
    assert "return spread" in page.one(".beside .marked").text


def test_cplusplus_with_an_inlined_function(page, tmp_path):
    (tmp_path / "nav.cc").write_text(CPLUSPLUS)
    page.open(ml.explore(ml.Module.load(tmp_path / "nav.cc", flags="-DN=9"), CPU))
    assert page.texts("option") == ["@nav::predict"]
    assert not any("typedef" in line for line in page.texts(".row"))
    page.containing(".row", "AB = A * B").click()
    page.one("#tab-plan").click()
    assert page.texts(".step.marked > code") == ["AB[9x9] = *F[9x9] @ *P[9x9]"]


def test_members_and_the_lines_of_calls(page, tmp_path):
    (tmp_path / "filter.cc").write_text("""
    typedef double Matrix __attribute__((matrix_type(7, 7)));
    struct Filter { Matrix F, P, Q; void predict(); };
    static void multiply(Matrix& c, const Matrix& a, const Matrix& b) { c = a * b; }
    void Filter::predict() {
      static struct { Matrix FP, FQ; } last;
      multiply(P, F, P);
      multiply(Q, F, Q + last.FQ);
      last.FQ = Q;
    }""")
    page.open(ml.explore(ml.Module.load(tmp_path / "filter.cc"), CPU))
    page.containing(".row", "multiply(P, F, P)").click()
    page.one("#tab-plan").click()
    assert page.texts(".product.marked > code") == ["P[7x7] = F[7x7] @ P[7x7]"]
    page.one("#tab-assembly").click()
    assert any("vmulpd" in line for line in page.texts(".row.marked"))


def test_ir_shows_a_file_only_if_that_was_its_source(page, tmp_path):
    source = tmp_path / "nav.cc"
    source.write_text(CPLUSPLUS)
    ml.Module.load(source, flags="-DN=3").save(tmp_path / "nav.ll")
    page.open(ml.explore(ml.Module.load(tmp_path / "nav.ll"), CPU))
    assert page.containing(".source .row", "AB = A * B")
    source.write_text("private\n" * 20)
    page.open(ml.explore(ml.Module.load(tmp_path / "nav.ll"), CPU))
    assert not page.all("#tab-source")


def test_identical_sides_are_shown_once_and_long_lines_wrap(page):
    page.open(ml.explore(ml.Module.parse(product(19, 8, 7)), CPU, compare="znver4"))
    assert page.texts(".caption b") == [f"The same for {CPU} and znver4"]
    page.one("#tab-emit").click()
    assert page.texts(".caption b") == [CPU, "znver4"]
    overflow = "const e = arguments[0]; return e.scrollWidth - e.clientWidth"
    assert page.all(".row.wrapped")
    assert page.driver.execute_script(overflow, page.one(".listing")) == 0
    page.one("#wrap").click()
    assert page.driver.execute_script(overflow, page.one(".listing")) > 0


def test_the_lanes_of_a_block(page):
    module = ml.Module.parse(product(11, 30, 3))
    module = module.force(module.plan(CPU)["kernel"].products[0], "11x3", cpu=CPU)
    page.open(ml.explore(module, CPU))
    page.one("#tab-plan").click()
    # Each column takes a register of eight lanes and one of four.
    drawn = [path.get_attribute("d").count("M") for path in page.all(".lanes")]
    assert drawn == [8, 3] * 3
    assert "33 of 36 hold sums" in page.one(".step dl").text


def test_an_item_in_each_lane(page):
    @ml.jit(signature="(2,3),(3)->()")
    def length(A, x):
        return np.sqrt(((A @ x) ** 2).sum())

    page.open(ml.explore(length, np.ones((99, 2, 3)), np.ones((99, 3)), cpu=CPU))
    page.one("#tab-plan").click()
    assert "4 items at once" in page.one(".step > code").text
    colours = {cell.get_attribute("style") for cell in page.all(".item")}
    assert len(colours) == 4


def test_factorizations_are_drawn(page):
    @ml.jit
    def fit(A, b):
        Q, R = np.linalg.qr(A)
        x = np.linalg.solve(R, Q.T @ b)
        return x  # noqa: RET504

    page.open(ml.explore(fit, np.eye(9, 4), np.ones(9), cpu=CPU))
    page.containing(".row", "np.linalg.qr").click()
    page.one("#tab-plan").click()
    assert page.texts(".marked > svg text") == ["A", "9×4", "=", "Q", "9×4", "R", "4×4"]
    titles = page.texts(".step > code")
    order = [
        next(i for i, title in enumerate(titles) if text in title)
        for text in ("qr of 9x4", " @ ", "solve of 4x4")
    ]
    assert order == sorted(order)


def test_loops_become_a_product(page, tmp_path):
    (tmp_path / "loops.c").write_text(LOOPS)
    page.open(ml.explore(ml.Module.load(tmp_path / "loops.c"), CPU))
    page.containing(".row", "sum += ").click()
    page.one("#tab-raise").click()
    assert "raised a product" in page.one(".remarks").text
    assert any("multiply_add" in row for row in page.texts(".row.added.marked"))
    page.one("#tab-plan").click()
    assert "fp[9x12] = model->f[9x12] @" in page.one(".step.marked > code").text


def test_two_modules(page):
    first = ml.Module.parse(product(8, 8, 8), name="a.ll")
    second = ml.Module.parse(product(4, 8, 2, name="other"), name="b.ll")
    page.open(ml.explore(first, CPU, compare=second))
    page.one("#tab-plan").click()
    assert page.texts(".caption b") == [f"a.ll, {CPU}", f"b.ll, {CPU}"]
    assert [text.split()[0] for text in page.texts(".step > code")] == [
        *("*out[8x8]", "*out[4x2]")
    ]


def test_llvm_as_a_peer(page):
    explorer = ml.explore(ml.Module.parse(product(24, 24, 24)), CPU, compare="llvm")
    ours, theirs = (
        int(table.splitlines()[-1].split()[1]) for table in str(explorer).split("\n\n")
    )
    # LLVM unrolls all 24³ multiplies, eight to an instruction.
    assert ours < 24**3 / 8 < theirs
    page.open(ml.explore(ml.Module.parse(product(99, 99, 99)), CPU, compare="llvm"))
    page.one("#tab-assembly").click()
    assert "would unroll 970,299 multiplies" in page.texts(".caption")[1]


def test_stages_of_the_users_own(page):
    def subtract(module):
        """Turns each fmul into an fsub."""
        return ml.Module.parse(str(module).replace("fmul", "fsub"))

    stages = ["instsimplify", subtract, "transposes", subtract]
    page.open(ml.explore(ml.Module.parse(ZIGZAG), CPU, stages=stages))
    tabs = page.texts("#tabs button")
    assert tabs[:6] == [
        *("IR", "instsimplify", "subtract", "Shapes", "Transposes", "subtract")
    ]
    page.all("#tabs button")[2].click()
    assert page.one("#about").text == "Turns each fmul into an fsub."
    page.containing(".row.added", "fsub").click()
    page.one("#tab-emit").click()
    assert "fsub" in page.one(".row.marked").text
    page.one("#tab-assembly").click()
    assert page.containing(".row", "vsubps")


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
    assert selected == ["Plan", "IR"]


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


def test_a_real_program_makes_a_small_page():
    source = "tests/programs/learning/attention_head.c"
    explorer = ml.explore(ml.Module.load(source, flags="-Itests/programs"), CPU)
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
    with pytest.raises(ml.InvalidTypeError, match="or a jitted function, not str"):
        ml.explore(product())
    with pytest.raises(ml.InvalidValueError, match="defines no function"):
        ml.explore(ml.Module.parse(""))
    with pytest.raises(ml.InvalidValueError, match="unknown CPU 'abacus'"):
        ml.explore(ml.Module.parse(product()), compare="abacus")
    with pytest.raises(ml.InvalidTypeError, match="only a CPU may follow"):
        ml.explore(ml.Module.parse(product()), CPU, CPU)
    with pytest.raises(ml.InvalidTypeError, match="stages must be a list, not str"):
        ml.explore(ml.Module.parse(product()), stages="emit")
