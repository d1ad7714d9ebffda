from manual.pages import DOCS, regenerate

for page in sorted(DOCS.glob("*.md")):
    if (text := regenerate(page.read_text())) != page.read_text():
        page.write_text(text)
        print(f"wrote {page.relative_to(DOCS.parent)}")
