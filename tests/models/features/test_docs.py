"""The generated feature reference."""

from models.features.docs import render_page
from models.features.pipeline import BUILT_IN_FEATURES


def test_committed_page_matches_render_page(pytestconfig):
    assert (pytestconfig.rootpath / "docs/reference/features.md").read_text(
        encoding="utf-8"
    ) == render_page()


def test_render_page_lists_each_feature_once():
    text = render_page()
    assert {text.count(f"| `{feature.name}` |") for feature in BUILT_IN_FEATURES} == {1}
