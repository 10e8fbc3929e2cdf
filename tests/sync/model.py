"""What a sync must do to a collection, worked out one document at a time."""

from collections import Counter
from collections.abc import Callable, Collection
from typing import Any

Document = dict[str, Any]
Key = tuple[Any, str, str, str]
Documents = dict[Key, Document]
Wanted = dict[Key, str]

KEY = ("dealer_id", "model_key", "attribute_type", "attribute_code")
COUNTS = ("inserted", "updated", "unchanged", "skipped_locked", "retired")
OWNER = "stellantis/us"
MUST, MUST_NOT = "must_have", "must_not_have"


def key(dealer: Any, code: str, model: str = "DT_LARAMIE", attribute_type: str = "OPTION_CODE") -> Key:
    return (dealer, model, attribute_type, code)


def fields(of: Key) -> Document:
    return dict(zip(KEY, of, strict=True))


def document(of: Key, rule: Any = MUST, *, without: Collection[str] = (), **more: Any) -> Document:
    """A document as an earlier night left it, with `more` set and `without` left out."""
    usual = {"rule": rule, "sync_batch_id": "earlier", "sync_owner": OWNER, "isDealerSet": False}
    return {name: value for name, value in (fields(of) | usual | more).items() if name not in without}


def locked(found: Document) -> bool:
    flag = found.get("isDealerSet")
    return flag is not None and flag is not False


def scope(dealers: Collection[Any], *, or_stamped: bool = False) -> Callable[[Document], bool]:
    def in_scope(found: Document) -> bool:
        owner = found.get("sync_owner")
        ours = found["dealer_id"] in dealers or (or_stamped and owner == OWNER)
        return ours and owner in (None, OWNER) and found["attribute_type"] == "OPTION_CODE"

    return in_scope


def after_sync(
    before: Documents, wanted: Wanted, in_scope: Callable[[Document], bool], batch: str, restamp: bool = True
) -> tuple[Documents, dict[str, int]]:
    """The collection and the counts after a run that exits 0. New documents have no `_id`."""
    after, counts = {}, Counter()
    for at, found in before.items():
        if at not in wanted and in_scope(found) and not locked(found):
            counts["retired"] += 1
        else:
            after[at] = found
    for at, rule in wanted.items():
        written = {"rule": rule, "sync_batch_id": batch, "sync_owner": OWNER}
        if at not in before:
            counts["inserted"] += 1
            after[at] = fields(at) | written | {"isDealerSet": False}
        elif locked(before[at]):
            counts["skipped_locked"] += 1
        else:
            right = before[at].get("rule") == rule
            counts["unchanged" if right else "updated"] += 1
            half_retired = str(before[at].get("sync_batch_id")).startswith("retiring:")
            if restamp or not right or half_retired:
                after[at] = before[at] | written
    return after, {name: counts[name] for name in COUNTS}


def assert_includes(whole: dict, part: dict) -> None:
    assert {at: whole.get(at) for at in part} == part


def assert_nothing_lost(
    before: Documents, after: Documents, wanted: Wanted, in_scope: Callable[[Document], bool]
) -> None:
    """What holds however a run ends."""
    for at, found in before.items():
        if locked(found) or not in_scope(found):
            assert after.get(at) == found, f"{found} became {after.get(at)}"
        elif at in wanted:
            assert at in after and after[at]["_id"] == found["_id"], f"{found} was wanted, and is gone"
