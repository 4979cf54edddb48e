"""Giving a finished file a name that must not exist yet. Of several writers at once, one succeeds."""

import os
import shutil
from contextlib import suppress
from pathlib import Path


def name_exclusively(draft: Path, target: Path) -> bool:
    """False if the target exists. The draft lies beside it, under a name that no other writer uses."""
    try:
        os.link(draft, target)
    except FileExistsError:
        return False
    except OSError:  # there are no hard links here, as on Azure Files and other SMB shares
        return _by_claim(draft, target)
    return True


def _by_claim(draft: Path, target: Path) -> bool:
    """A folder cannot be renamed over one that holds a file, so only one draft at a time can be in the claim.

    Every writer then moves that draft into place, so one that was killed holds up nobody.
    """
    data = draft.read_bytes()
    claim = target.with_name(f".{target.name}.claim")
    bid = draft.with_name(f"{draft.name}.bid")
    bid.mkdir()
    try:
        draft.rename(bid / draft.name)
        try:
            bid.rename(claim)
        except OSError:
            if not claim.exists() and not target.exists():  # so it did not lose to another writer
                raise
        _settle(claim, target)
        return not bid.exists() and target.read_bytes() == data
    finally:
        shutil.rmtree(bid, ignore_errors=True)


def _settle(claim: Path, target: Path) -> None:
    with suppress(FileNotFoundError):  # another writer has settled it
        for name in os.listdir(claim):
            if target.exists():
                (claim / name).unlink()
            else:
                (claim / name).rename(target)
    with suppress(OSError):  # it is gone, or holds a later claim
        claim.rmdir()
