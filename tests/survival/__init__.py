import pytest

pytest.register_assert_rewrite("survival.scenes", "survival.stage")
