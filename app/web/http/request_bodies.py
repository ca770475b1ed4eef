"""The type of a request body that is either one record or a list of records."""

from typing import Annotated

from pydantic import Discriminator, Tag

from app.records.common.list_validation import Item, RecordList

OneOrMany = Annotated[
    Annotated[Item, Tag("one")] | Annotated[RecordList[Item], Tag("many")],
    Discriminator(lambda body: "many" if isinstance(body, list) else "one"),
]
