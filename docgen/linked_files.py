"""An MkDocs hook that adds to the site each file outside docs/ that a page links to.

Such links are relative, so that they work in a checkout. The project has no public address that
the site could point to instead.
"""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

_FOLDER = "repository"  # of the site, for the added files
_LINK_TARGET = re.compile(r"(?<=\]\()[^)#:\s]+(?=[)#])")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    unread = list(files.documentation_pages())
    while unread:
        page = unread.pop()
        for target in _LINK_TARGET.findall(page.content_string):
            source = _resolve(page, target)
            uri = _site_uri(source, config)
            if uri is not None and files.get_file_from_path(uri) is None:
                added = File(
                    uri,
                    src_dir=None,
                    dest_dir=config.site_dir,
                    use_directory_urls=config.use_directory_urls,
                    inclusion=InclusionLevel.NOT_IN_NAV,
                )
                added.abs_src_path = str(source)
                files.append(added)
                if added.is_documentation_page():
                    unread.append(added)
    return files


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    def in_the_site(target: re.Match[str]) -> str:
        uri = _site_uri(_resolve(page.file, target[0]), config)
        return os.path.relpath(uri, Path(page.file.src_uri).parent) if uri else target[0]

    return _LINK_TARGET.sub(in_the_site, markdown)


def _resolve(page: File, target: str) -> Path:
    return Path(os.path.normpath(Path(str(page.abs_src_path)).parent / target))


def _site_uri(source: Path, config: MkDocsConfig) -> str | None:
    """None if it is no file of the project. MkDocs then reports the link as broken."""
    docs = Path(config.docs_dir)
    if not (source.is_file() and source.is_relative_to(docs.parent)):
        return None
    if source.is_relative_to(docs):
        return source.relative_to(docs).as_posix()
    return f"{_FOLDER}/{source.relative_to(docs.parent).as_posix()}"
