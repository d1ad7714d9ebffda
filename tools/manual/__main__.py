"""Updates the generated tables of every page, and prints the pages that changed."""

from manual.pages import PAGES, ROOT, regenerate

for page in PAGES:
    if (text := regenerate(page.read_text())) != page.read_text():
        page.write_text(text)
        print(f"wrote {page.relative_to(ROOT)}")
