"""The storage that photos and PDF attachments share: one table, with a `media_type` per row."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from uuid import UUID

from sqlalchemy import Connection, Select, func, select, update
from sqlalchemy.dialects.postgresql import insert

from app.core.errors import ConflictError
from app.db.dataframes import fetch_binary_column
from app.db.queries import fetch_required_row
from app.records.inspections.schemas import EvidenceFile
from app.records.inspections.tables import photos


@dataclass(frozen=True)
class FileStore[Metadata: EvidenceFile]:
    """The files that have one of `media_types`. It does not find any other."""

    model: type[Metadata]
    media_types: Collection[str]

    def add_file(
        self,
        connection: Connection,
        inspection_uuid: UUID,
        content: bytes,
        values: dict[str, str],
        *,
        max_count: int,
        max_stored_count: int,
        limit_message: str,
    ) -> tuple[Metadata, bool]:
        """Store a file once, or restore a removed one, and return it and whether it was absent.

        The caller locks the inspection.

        Args:
            values: `media_type`, `added_by`, and any other column of the model.
            max_count: The most files that an inspection may list.
            max_stored_count: The same, including the removed ones.
            limit_message: The text of the `ConflictError` for exceeding either.
        """
        sha256 = hashlib.sha256(content).hexdigest()
        stored = self.list_files(connection, [inspection_uuid], include_removed=True)
        current = {file.sha256: file for file in stored if not file.removed_at}
        if sha256 in current:
            return current[sha256], False
        other_count = sum(file.sha256 != sha256 for file in stored)
        if len(current) >= max_count or other_count >= max_stored_count:
            raise ConflictError(limit_message)
        restoration = {"removed_at": None, "removed_by": None, "file_name": values.get("file_name")}
        statement = (
            insert(photos)
            .values(visit_id=inspection_uuid, sha256=sha256, **values)
            .values(size_bytes=len(content), content=content)
            .on_conflict_do_update(index_elements=["visit_id", "sha256"], set_=restoration)
            .returning(*photos.c[*self.model.model_fields])
        )
        return self.model(**connection.execute(statement).mappings().one()), True

    def list_files(
        self, connection: Connection, inspection_uuids: Collection[UUID], *, include_removed: bool
    ) -> list[Metadata]:
        """List the metadata of the files of these inspections, oldest first."""
        query = self._select_metadata().where(photos.c.visit_id.in_(inspection_uuids))
        if not include_removed:
            query = query.filter_by(removed_at=None)
        rows = connection.execute(query.order_by("created_at")).mappings()
        return [self.model(**row) for row in rows]

    def get_metadata(self, connection: Connection, file_id: UUID, missing_message: str) -> Metadata:
        """Return the metadata of a file, even a removed one, or raise `NotFoundError`."""
        query = self._select_metadata().filter_by(id=file_id)
        return self.model(**fetch_required_row(connection, query, missing_message))

    def _select_metadata(self) -> Select[*tuple[object, ...]]:
        columns = photos.c[*self.model.model_fields]
        return select(*columns).where(photos.c.media_type.in_(self.media_types))


def fetch_content(connection: Connection, file_id: UUID) -> bytes:
    """Return the content of an existing photo or attachment."""
    (content,) = fetch_binary_column(connection, select(photos.c.content).filter_by(id=file_id))
    return content


def remove_file(connection: Connection, file: EvidenceFile, removed_by: str) -> None:
    """Exclude `file` from its inspection's list. Its content stays readable by its id."""
    statement = update(photos).filter_by(id=file.id, removed_at=None)
    connection.execute(statement.values(removed_at=func.now(), removed_by=removed_by))
