"""The files of a model on the Hugging Face Hub, or of a folder laid out like one."""

from dataclasses import dataclass, replace
from pathlib import Path

from jaxsent.errors import UserError

REMEDY = "give a local folder"


@dataclass(frozen=True)
class Repository:
    name: str
    """OWNER/MODEL, OWNER/MODEL@REVISION or a folder."""
    remedy: str = REMEDY

    @property
    def local(self) -> bool:
        return Path(self.name).expanduser().is_dir()

    def find(self, file: str) -> Path | None:
        """None if the model has no such file, or if there is no way to tell."""
        try:
            return self.fetch(file)
        except UserError:
            return None

    def fetch(self, file: str) -> Path:
        from huggingface_hub import hf_hub_download

        if self.local:
            if not (path := Path(self.name).expanduser() / file).is_file():
                raise UserError(f"The folder {self.name} has no {file}.")
            return path
        model, _, revision = self.name.partition("@")
        try:
            return Path(hf_hub_download(model, file, revision=revision or None))
        except Exception as error:  # The Hub client passes on its transport's errors too.
            raise UserError(
                f"Could not get {file} of {self.name} from the Hugging Face Hub "
                f"({type(error).__name__}). Check the name and the connection, or {self.remedy}."
            ) from None

    def pinned(self, file: str) -> "Repository":
        """The same model at the commit that `file` comes from now, since a branch can move."""
        revision = self.revision(self.fetch(file))
        return replace(self, name=f"{self.name.partition('@')[0]}@{revision}") if revision else self

    def revision(self, fetched: Path) -> str | None:
        """The commit that a file came from."""
        return None if self.local else fetched.parent.name
