"""Routers."""

from ensprune_core import Component

from . import cascade, dynamic

COMPONENTS: dict[str, type[Component]] = {
    "cascade": cascade.Cascade,
    "ola": dynamic.Ola,
    "knora-u": dynamic.KnoraU,
    "knora-e": dynamic.KnoraE,
    "des-p": dynamic.DesP,
    "meta-des": dynamic.MetaDes,
}
