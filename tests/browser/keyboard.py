"""A person who has only a keyboard, and who must see where they are after every key."""

from playwright.sync_api import expect

MOST_TABS = 200

LOOK = """target => {
  const focused = document.activeElement, faults = [];
  const isOnTop = ({ left, right, top, bottom }) => {
    const x = (Math.max(left, 0) + Math.min(right, innerWidth)) / 2;
    const y = (Math.max(top, 0) + Math.min(bottom, innerHeight)) / 2;
    return focused.contains(document.elementFromPoint(x, y));
  };
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  if (!focused.matches("body, main")) {
    const { outlineStyle, outlineWidth } = getComputedStyle(focused);
    const isInCalendarButton = focused.matches("[type=date]:not(:focus)");  // which Chromium outlines by itself
    if (!isInCalendarButton && (outlineStyle === "none" || outlineWidth === "0px")) faults.push("no outline");
    if (![...focused.getClientRects()].some(isOnTop)) faults.push("hidden or outside the window");
  }
  return [focused === target, faults.map(fault => `${location.pathname}: ${fault}: ${focused.outerHTML.slice(0, 99)}`)];
}"""


class Keyboard:
    def __init__(self, page):
        self.page, self.faults = page, set()

    def look(self, target=None):
        """Note what is wrong with the focus, and say whether `target` has it."""
        has_focus, faults = self.page.evaluate(LOOK, target)
        self.faults.update(faults)
        return has_focus

    def reach(self, locator):
        self.page.wait_for_load_state()
        target = locator.first.element_handle()
        is_above = target.evaluate("it => it.compareDocumentPosition(document.activeElement) === 4")
        for _ in range(MOST_TABS):
            if self.look(target):
                return
            self.page.keyboard.press("Shift+Tab" if is_above else "Tab")
        raise AssertionError(f"Tab does not reach {locator} on {self.page.url}")

    def press(self, locator, key="Enter"):
        self.reach(locator)
        self.page.keyboard.press(key)
        self.look()

    def leave_by(self, locator):
        self.reach(locator)
        with self.page.expect_navigation():
            self.page.keyboard.press("Enter")
        self.look()

    def follow(self, name):
        self.leave_by(self.page.get_by_role("link", name=name, exact=True))

    def submit(self, name):
        self.leave_by(self.page.get_by_role("button", name=name, exact=True))

    def choose_from_menu(self, name):
        self.press(self.page.get_by_role("button", name="Menü"))
        self.follow(name)

    def tick(self, label):
        self.press(self.page.get_by_label(label), "Space")

    def type(self, label, text):
        self.reach(self.page.get_by_label(label))
        self.page.keyboard.type(text)
        self.look()

    def type_day(self, label, day):
        """The order of a date's parts is that of the browser's own language, which a page cannot ask for."""
        field = self.page.get_by_label(label)
        self.type(label, f"{day:%m%d%Y}")
        if field.input_value() != str(day):
            self.page.keyboard.press("ArrowLeft")
            self.page.keyboard.press("ArrowLeft")
            self.page.keyboard.type(f"{day:%d%m%Y}")
        expect(field).to_have_value(str(day))

    def reads(self, text):
        expect(self.page.get_by_role("main")).to_contain_text(text, timeout=30_000)
        self.look()
