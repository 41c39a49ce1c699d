"""An operation is a function of a client and JSON arguments. Its types are the library's own."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal, NotRequired, Required, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, TypeAdapter, with_config
from typing_extensions import TypedDict

from precontext.client import Precontext
from precontext.schemas.errors import InvalidInput
from precontext.schemas.validation import checking

Verb = Literal["GET", "POST", "PUT", "DELETE"]

PLACES = frozenset({"path", "url", "table"})
"""The library's arguments that say where to read from. No operation has them."""


@dataclass(frozen=True)
class Operation:
    name: str
    function: Callable[..., Any]
    """Takes the client first. Its `**arguments` stand for those of the library's `method`."""
    verb: Verb = "POST"
    path: str = ""
    """By default /v1/NAME."""
    method: str = ""
    """By default NAME."""
    about: str = ""
    """By default the function's docstring, or else the method's."""
    checked_by: type[BaseModel] | None = None
    """The model with which the library checks the arguments. Its fields are passed on as given."""
    types: Mapping[str, Any] = field(default_factory=dict)
    """For arguments whose annotation in the library has no JSON form."""
    without: frozenset[str] = frozenset()
    writes: bool = False
    """A read-only key is refused."""
    status: int = 200
    is_slow: bool = False
    """It mostly sleeps."""
    takes_file: bool = False
    """The body is the argument `data`, and the others are in the query string."""

    @property
    def route(self) -> str:
        return self.path or f"/v1/{self.name}"

    @property
    def takes_json(self) -> bool:
        return self.verb in ("POST", "PUT") and not self.takes_file

    @property
    def description(self) -> str:
        return (
            self.about
            or inspect.getdoc(self.function)
            or inspect.getdoc(self._library_method)
            or ""
        )

    @property
    def result(self) -> Any:
        return get_type_hints(self.function)["return"]

    @cached_property
    def arguments(self) -> TypeAdapter[dict[str, Any]]:
        fields = {
            name: self._field(parameter, annotation)
            for name, (parameter, annotation) in self._parameters().items()
            if name not in PLACES | self.without
        }
        shape = TypedDict(f"{self.name}_arguments", fields)  # type: ignore[misc]
        closed: Any = with_config(ConfigDict(extra="forbid"))(shape)
        return TypeAdapter(closed)

    def run(self, client: Precontext, given: Mapping[str, Any]) -> Any:
        """A null is the same as leaving the argument out."""
        with checking(f"arguments of {self.name}"):
            arguments = self.arguments.validate_python(
                {name: value for name, value in given.items() if value is not None}
            )
        try:
            return self.function(client, **arguments)
        except OverflowError:  # JSON's numbers have no limit.
            raise InvalidInput(f"A number in the arguments of {self.name} is too large.") from None

    @property
    def _library_method(self) -> Any:
        return getattr(Precontext, self.method or self.name, self.function)

    def _parameters(self) -> dict[str, tuple[inspect.Parameter, Any]]:
        own = _parameters_of(self.function)
        if inspect.getfullargspec(self.function).varkw is None:
            return own
        del own["arguments"]
        return _parameters_of(self._library_method) | own

    def _field(self, parameter: inspect.Parameter, annotation: Any) -> Any:
        checked = self.checked_by.model_fields if self.checked_by else {}
        if parameter.name in self.types:
            annotation = self.types[parameter.name]
        elif parameter.name in checked:
            annotation = Annotated[checked[parameter.name].rebuild_annotation(), SkipValidation]
        if parameter.default is parameter.empty:
            return Required[annotation]
        if parameter.default is not None:
            shown = Field(json_schema_extra={"default": parameter.default})
            annotation = Annotated[annotation, shown]
        return NotRequired[annotation]


def _parameters_of(function: Callable[..., Any]) -> dict[str, tuple[inspect.Parameter, Any]]:
    hints = get_type_hints(function, include_extras=True)
    _client, *parameters = inspect.signature(function).parameters.values()
    return {parameter.name: (parameter, hints[parameter.name]) for parameter in parameters}
