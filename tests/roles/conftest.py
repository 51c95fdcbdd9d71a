import pytest

from tests.roles.roles import ROLE, Operator
from tests.support import GROUP


@pytest.fixture
def role(estate, teams):
    return Operator(estate, teams)


@pytest.fixture
def managed(role, estate):
    """Terraform has the role and its one grant, and the channel has heard that all is well."""
    role.apply()
    estate.manage("ops", GROUP, ROLE, estate.principal("ops"))
    assert role.news() == ""
    return role
