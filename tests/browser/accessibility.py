from axe_playwright_python.sync_playwright import Axe


def barriers(page):
    """axe-core's serious and critical findings on the page as it is now."""
    return [
        f"{page.url}: {violation['id']}: {node['html'][:200]}"
        for violation in Axe().run(page).response["violations"]
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"]
    ]
