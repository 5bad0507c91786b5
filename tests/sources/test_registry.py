from dataclasses import replace

import pytest

from hist_bridge.config import SourceSettings, default_settings
from hist_bridge.sources.registry import ADAPTERS

WITH_SIGNS = pytest.mark.parametrize("adapter", [each for each in ADAPTERS if each.signs], ids=lambda each: each.name)


def test_each_row_has_its_sources_name():
    assert [each.name for each in ADAPTERS] == [each.source_class().name for each in ADAPTERS]


@WITH_SIGNS
@pytest.mark.parametrize("platform", ["linux", "darwin", "win32"])
def test_every_default_root_is_a_sign_of_use(adapter, platform, home):
    settings = replace(default_settings(), platform=platform, env={})
    for number, root in enumerate(adapter.source_class()(settings).roots):
        elsewhere = replace(settings, home=home / str(number))
        assert not adapter.may_be_in_use(elsewhere)
        (elsewhere.home / root.relative_to(home)).mkdir(parents=True)
        assert adapter.may_be_in_use(elsewhere)


@WITH_SIGNS
def test_so_is_each_variable_and_a_line_in_the_config(adapter, home):
    settings = replace(default_settings(), env={})
    for variable in adapter.source_class().variables:
        assert adapter.may_be_in_use(replace(settings, env={variable: str(home / "moved")}))
    assert adapter.may_be_in_use(replace(settings, sources={adapter.name: SourceSettings(roots=(home / "moved",))}))
