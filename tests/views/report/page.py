"""A report that is open in a browser."""

from selenium.webdriver import ActionChains, Keys


class Page:
    def __init__(self, browser, path, width=1400, theme="light"):
        self.browser = browser
        self.resize(width)
        if browser.name == "firefox":
            with browser.context("chrome"):
                name = "layout.css.prefers-color-scheme.content-override"
                script = "Services.prefs.setIntPref(...arguments)"
                browser.execute_script(script, name, ("dark", "light").index(theme))
        else:
            scheme = {"name": "prefers-color-scheme", "value": theme}
            browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [scheme]})
        browser.get(path.as_uri())

    def resize(self, width):
        browser, screen = self.browser, {"width": width, "height": 800}
        if browser.name == "firefox":
            tab = browser.current_window_handle
            browser.browsing_context.set_viewport(context=tab, viewport=screen)
        else:
            screen |= {"deviceScaleFactor": 1, "mobile": False}
            browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)

    def settle(self):
        """Wait for what the page does on its next frames."""
        frame = "requestAnimationFrame"
        self.browser.execute_async_script(f"{frame}(() => {frame}(arguments[0]))")

    def box(self, selector):
        return self.each(selector, "e.getBoundingClientRect().toJSON()")[0]

    def each(self, selector, expression="e.textContent.trim()"):
        script = f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})"
        return self.browser.execute_script(script, selector)

    def click(self, selector):
        """With the pointer, since Firefox's driver finds no way to click a row of a table."""
        element = self.browser.find_element("css selector", selector)
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        ActionChains(self.browser, duration=0).click(element).perform()

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def tab_to(self, selector):
        for _ in range(30):
            self.press(Keys.TAB)
            if self.each(f"{selector}:focus"):
                return
        raise AssertionError(f"the keyboard does not reach {selector}")

    @property
    def rows(self):
        return self.each("#layers tbody tr:not([hidden]) th")

    @property
    def marked(self):
        return [
            title.partition(":")[0] for title in self.each("[data-style=graph] .chosen > title")
        ]

    def contrast(self, text, ink, ground, paint):
        """By the Web Content Accessibility Guidelines."""
        dark, light = sorted((self.luminance(text, ink), self.luminance(ground, paint)))
        return (light + 0.05) / (dark + 0.05)

    def luminance(self, selector, style):
        pixel = f"""(c => (c.fillStyle = getComputedStyle(e).{style}, c.fillRect(0, 0, 1, 1),
            [...c.getImageData(0, 0, 1, 1).data]))(new OffscreenCanvas(1, 1).getContext("2d"))"""
        red, green, blue = (
            ((n / 255 + 0.055) / 1.055) ** 2.4 for n in self.each(selector, pixel)[0][:3]
        )
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue
