"""Another program's config file: read as people save it, and written back the same way, with a backup."""

from __future__ import annotations

import itertools
import os
import stat
import tempfile
from dataclasses import dataclass
from pathlib import Path

from hist_bridge.errors import BridgeError

_BOM = "\ufeff"
_PRIVATE = 0o600  # These files hold other servers' keys.


@dataclass(frozen=True, slots=True)
class ConfigFile:
    path: Path
    saved: str | None  # None if there is no such file.

    @classmethod
    def read(cls, path: Path) -> ConfigFile:
        try:
            return cls(path, path.read_bytes().decode())
        except FileNotFoundError:
            return cls(path, None)
        except OSError as error:
            raise BridgeError(f"{path} cannot be read: {error.strerror}.") from None
        except UnicodeError:
            raise BridgeError(f"{path} is not UTF-8. Save it as UTF-8.") from None

    @property
    def _is_crlf(self) -> bool:
        return self.saved is not None and 0 < self.saved.count("\n") == self.saved.count("\r\n")

    @property
    def text(self) -> str:
        """Without the byte-order mark and the line endings that `write` puts back."""
        text = (self.saved or "").removeprefix(_BOM)
        return text.replace("\r\n", "\n") if self._is_crlf else text

    def check_writable(self) -> None:
        if self.saved is not None and not (os.access(self.path, os.W_OK) and self.path.stat().st_mode & stat.S_IWUSR):
            raise BridgeError(f"{self.path} is read-only. Make it writable, or change it by hand.")

    def back_up(self) -> Path | None:
        """An earlier backup is never overwritten: it may be the only copy of the file as it first was."""
        if self.saved is None:
            return None
        data = self.saved.encode()
        for number in itertools.count(1):
            backup = self.path.with_name(f"{self.path.name}.hist-bridge-{number}.bak")
            try:
                with open(backup, "xb", opener=lambda path, flags: os.open(path, flags, _PRIVATE)) as file:
                    file.write(data)
                break
            except FileExistsError:
                if backup.is_file() and backup.read_bytes() == data:
                    break
        return backup

    def write(self, text: str) -> None:
        """All at once, and through a symlink to the file behind it."""
        if ConfigFile.read(self.path) != self:
            raise BridgeError(f"{self.path} was changed by another program just now. Try again.")
        text = text.replace("\n", "\r\n") if self._is_crlf else text
        mark = _BOM if (self.saved or "").startswith(_BOM) else ""
        target = Path(os.path.realpath(self.path))
        target.parent.mkdir(parents=True, exist_ok=True)
        descriptor, temporary = tempfile.mkstemp(prefix=f".{target.name}.", dir=target.parent)
        try:
            with open(descriptor, "wb") as file:
                file.write((mark + text).encode())
                file.flush()
                os.fsync(descriptor)
            if self.saved is not None:
                before = target.stat()
                os.chmod(temporary, stat.S_IMODE(before.st_mode))
                if os.stat(temporary).st_uid != before.st_uid:  # Under sudo.
                    os.chown(temporary, before.st_uid, before.st_gid)
            os.replace(temporary, target)
        finally:
            Path(temporary).unlink(missing_ok=True)

    def delete(self) -> None:
        """With its folder, if nothing else is in it."""
        self.path.unlink()
        if not self.path.parent.is_symlink() and not any(self.path.parent.iterdir()):
            self.path.parent.rmdir()
