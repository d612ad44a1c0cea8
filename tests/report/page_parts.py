"""Finding things on the page."""


def mark(tab, word):
    return tab.locator("#text").get_by_role("button", name=word, exact=True)


def listed(tab):
    """The ids in each group of the details, once every page of it is shown."""
    return tab.evaluate(
        """Object.fromEntries([...document.querySelectorAll("#details [role=group]")].map((group) => {
             const more = group.querySelector(".more");
             while (!more.hidden) more.click();
             return [group.ariaLabel, [...group.querySelectorAll("li")].map((entry) => entry.dataset.event)];
           }).filter(([, ids]) => ids.length))"""
    )


def group(tab, name):
    return tab.get_by_role("group", name=name, exact=True)


def chosen(tab):
    return tab.locator("[role=option][aria-selected=true] small").text_content()


def row(tab, name):
    return tab.locator(f"[role=option]:has(> small:text-is('{name}'))")
