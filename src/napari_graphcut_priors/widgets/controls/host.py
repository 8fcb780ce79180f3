"""What the shared controls need from the panel that holds them."""

from collections.abc import Callable
from typing import Any, Protocol

from napari.components import ViewerModel

from ...annotation.tools.tool import Tool
from ..viewer.workspace import Workspace


class Host(Protocol):
    viewer: ViewerModel
    workspace: Workspace | None

    @property
    def tool_class(self) -> type[Tool]: ...

    @property
    def tool(self) -> Tool: ...

    def button(self, text: str, tooltip: str, action: Callable[[], None], key: str = "") -> Any: ...

    def key(self, key: str, action: Callable[[], None]) -> None: ...

    def guarded(self, action: Callable[[], None]) -> Callable[..., None]: ...

    def say(self, message: str) -> None: ...

    def adopt(self, workspace: Workspace) -> None: ...
