"""The IP addresses that webhooks may be sent to, as a guard against SSRF. No network access."""

from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network

Address = IPv4Address | IPv6Address
Networks = Sequence[IPv4Network | IPv6Network]

ALLOWLIST_HINT = "METERHOUND_WEBHOOK_NETWORKS names the networks that are allowed."
PLAIN_HTTP_MESSAGE = f"Plain http goes only to an allowed network: use https. {ALLOWLIST_HINT}"
_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")


def get_rejection_reason(address: Address, scheme: str, allowed_networks: Networks) -> str | None:
    """Return why no request may be sent to `address` with `scheme`, or None if one may."""
    address = _extract_ipv4_address(address)
    if any(address in network for network in allowed_networks):
        return None
    is_allocated = address.version == 4 or address in _GLOBAL_UNICAST
    if not (is_allocated and address.is_global) or address.is_multicast:
        return f"{address} is an internal address. {ALLOWLIST_HINT}"
    return None if scheme == "https" else PLAIN_HTTP_MESSAGE


def _extract_ipv4_address(address: Address) -> Address:
    """Return the IPv4 address in a NAT64, IPv4-mapped or 6to4 `address`, or else `address`."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address
