"""Gradient reversal, ACAN's alignment and HATN's pivot heads, on any encoder's pooled features.

The losses are those methods' own. Here they are arranged for one update on one mixed batch.
"""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, Scalar

from jaxsent.methods.domain import distances
from jaxsent.methods.domain.acan import network as acan
from jaxsent.methods.domain.hatn import network as hatn
from jaxsent.nn import losses
from jaxsent.nn.reversal import reverse_gradient

Features = Float[Array, "batch dim"]


class Roles(NamedTuple):
    """A row that only pads the batch is in neither domain."""

    source: Bool[Any, " batch"]
    target: Bool[Any, " batch"]
    label: Int[Any, " batch"]
    """For a target row, a guess."""
    has_pivot: Int[Any, "batch classes"]


class Adapting(nn.Module):
    classes: int

    def setup(self) -> None:
        self.domain_head, self.pivot_heads = nn.Dense(2), nn.Dense(2 * self.classes)

    @nn.nowrap
    def create(self, key: PRNGKeyArray, dim: int) -> Any:
        """The heads' first weights."""
        one = jnp.zeros(2, int)
        roles = Roles(one > 0, one > 0, one, jnp.zeros((2, self.classes), int))
        return self.init(key, jnp.zeros((2, dim)), roles)["params"]

    def __call__(self, features: Features, roles: Roles) -> tuple[Scalar, ...]:
        """Every loss, so that `init` makes every head."""
        given = features, roles, jnp.zeros(())
        return self.reversal(*given), self.alignment(*given), self.pivots(features, roles)

    def reversal(self, features: Features, roles: Roles, progress: Scalar) -> Scalar:
        """Each domain counts for half, however few its rows."""
        logits = self.domain_head(reverse_gradient(features, hatn.reversal_strength(progress)))
        domain = roles.target.astype(int)
        return sum(losses.cross_entropy(logits, domain, own) for own in roles[:2]) / jnp.array(2)

    @nn.compact
    def alignment(self, features: Features, roles: Roles, progress: Scalar) -> Scalar:
        """Reversal stands in for ACAN's turns: the classifiers part, and the encoder joins them."""
        pair = self.param("classifiers", acan.init_classifiers, features.shape[1], self.classes)
        logits, opposed = (
            acan.classify(pair, acan.twice(x)) for x in (features, reverse_gradient(features, 1.0))
        )
        loss = acan.classification(logits, roles.label, roles.source)
        loss -= acan.discrepancy(opposed, roles.target)

        active, by_target = jax.nn.relu(features), distances.uniform(roles.target)
        shares = by_target @ jax.nn.one_hot(roles.label, self.classes)
        by_source = distances.with_shares(roles.label, roles.source, shares)
        both = roles.source.any() & roles.target.any()
        loss += both * distances.kl(active, active, jnp.nan_to_num(by_source), by_target)

        first = jnp.argsort(~roles.target)  # The pairing wants its rows in front.
        rows = features[first], roles.label[first], roles.target[first]
        return loss + acan.ramp(progress) * acan.regulariser(*rows, 1.0, all_pairs=True)

    def pivots(self, features: Features, roles: Roles) -> Scalar:
        """`features` are of the texts with their pivots hidden."""
        logits = self.pivot_heads(features).reshape(-1, self.classes, 2)
        return hatn.pivot_loss(logits, roles.has_pivot, roles.source | roles.target)
