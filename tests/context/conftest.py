import pytest

from tests.context.support import Stage


@pytest.fixture
def new_stage(stack):
    def make(*arguments, **settings):
        made = Stage(*arguments, **settings)
        stack.callback(made.close)
        return made

    return make


@pytest.fixture
def stage(new_stage):
    return new_stage()
