"""Contract checks for plugin authors.

from ensprune_core.testing import check_component

def test_contract():
    check_component("my-measure")
"""

from .running import ContractError, check_component, violations

__all__ = ["ContractError", "check_component", "violations"]
