import gc

import pytest

from threatmodel.core.memory import collector_paused


def test_the_collector_runs_again_only_after_the_outermost_pause_even_on_an_error():
    with collector_paused():
        with collector_paused():
            pass
        assert not gc.isenabled()
    with pytest.raises(KeyError), collector_paused():
        raise KeyError
    assert gc.isenabled()
