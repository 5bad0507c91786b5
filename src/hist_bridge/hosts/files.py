"""Another program's config file: read as people save it, and written back the same way, with a backup."""

from __future__ import annotations

import os
import re
import stat
from pathlib import Path
from typing import NamedTuple

from hist_bridge.errors import BridgeError
from hist_bridge.storage.durable import remove_file, replace_file

_BOM = "\ufeff"


class ConfigFile(NamedTuple):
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
        """These hold other servers' keys, so they are private, and only the first and the latest are kept."""
        if self.saved is None:
            return None
        data, backups = self.saved.encode(), self._backups()
        numbers = sorted(backups)
        backup = next((backups[n] for n in numbers[:1] + numbers[-1:] if backups[n].read_bytes() == data), None)
        if backup is None:
            numbers.append(max(numbers, default=0) + 1)
            backup = self.path.with_name(f"{self.path.name}.hist-bridge-{numbers[-1]}.bak")
            replace_file(backup, [data])
        for number in numbers[1:-1]:
            remove_file(backups[number])
        return backup

    def _backups(self) -> dict[int, Path]:
        pattern = re.compile(rf"{re.escape(self.path.name)}\.hist-bridge-([0-9]+)\.bak")
        return {int(found[1]): path for path in self.path.parent.iterdir() if (found := pattern.fullmatch(path.name))}

    def write(self, text: str) -> None:
        """All at once, and through a symlink to the file behind it."""
        if ConfigFile.read(self.path) != self:
            raise BridgeError(f"{self.path} was changed by another program just now. Try again.")
        text = text.replace("\n", "\r\n") if self._is_crlf else text
        mark = _BOM if (self.saved or "").startswith(_BOM) else ""
        target = Path(os.path.realpath(self.path))
        target.parent.mkdir(parents=True, exist_ok=True)
        replace_file(target, [(mark + text).encode()], keep_permissions=True)

    def delete(self) -> None:
        """With its folder, if nothing else is in it."""
        remove_file(self.path)
        if not self.path.parent.is_symlink() and not any(self.path.parent.iterdir()):
            self.path.parent.rmdir()
