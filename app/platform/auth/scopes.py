"""Which rows and values a viewer, or a caller who is limited to regions, may access.

These rules are the only definition of that. `app.db.scope` applies them to every statement.
"""

from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import TableClause

from app.db.database import Database
from app.db.scope import Scope, TableFilter, build_region_error
from app.platform.auth.schemas import ApiKey

# Settings and bookkeeping, which describe no region.
_SHARED_TABLES = frozenset(
    {
        *("activations", "attribute_kinds", "contract_statuses", "findings", "oracle_rules"),
        *("prices", "change_log", "data_changes", "inspector_quotas", "kept_answers", "sessions"),
        *("back_bill_settings", "webhooks"),
    }
)
# Their rows are files of many customers. `partitions.iter_partitions` and `StoredRun.iter_batches`
# filter the content, and it has no `customer_id` until it is joined with `customer_numbers`.
_SEGMENT_TABLES = frozenset(
    {"reading_segments", "packed_segments", "derived_segments", "score_runs", "score_segments"}
)
# A request may add rows to these, and sees none.
_APPEND_ONLY_TABLES = frozenset(
    {"audit_log", "erasures", "imports", "job_files", "webhook_deliveries"}
)
# The fields of a campaign's request that say nothing about the leads of other regions.
_NEUTRAL_REQUEST_FIELDS = "'utility', 'as_of', 'rank_by', 'unsupervised'"
_TIP_PREFIX = "A tip: "
_HIDDEN_NOTE = "…"
# A tip's note may name the informant, and the trigger `block_erased_customers` writes this reason.
_VIEWER_FILTERS = {
    "tips": TableFilter(replacements={"note": f"'{_HIDDEN_NOTE}'::text"}),
    "leads": TableFilter(
        replacements={
            "why": f"regexp_replace(why, '{_TIP_PREFIX}.*', '{_TIP_PREFIX}{_HIDDEN_NOTE}')",
            "why_messages": f"""(SELECT json_object_agg(key, CASE WHEN key = 'tip'
                THEN json_build_object('note', '{_HIDDEN_NOTE}') ELSE value END)
                FROM json_each(why_messages))""",
        }
    ),
    "do_not_visit": TableFilter(
        replacements={"reason": "replace(reason, ' when their data was erased', '')"}
    ),
    "jobs": TableFilter("jobs.kind <> 'erasure'"),
}


def apply_caller_scope(database: Database, caller: ApiKey) -> Database:
    """Return `database`, restricted to what `caller` may access."""
    is_viewer = caller.role == "viewer"
    if caller.regions is None and not is_viewer:
        return database
    regions = None if caller.regions is None else tuple(caller.regions)
    return database.with_scope(CallerScope(regions, is_viewer))


@dataclass(frozen=True)
class CallerScope(Scope):
    """The scope of one role and set of regions."""

    is_viewer: bool

    def build_filter(self, table: TableClause) -> TableFilter | None:
        """Combine the filters of the regions and of the role."""
        regional = None if self.regions is None else _RegionRules(self.regions).build_filter(table)
        confidential = _VIEWER_FILTERS.get(table.name) if self.is_viewer else None
        if not (regional and confidential):
            return regional or confidential
        return TableFilter(
            f"({regional.condition}) AND {confidential.condition}",
            {**regional.replacements, **confidential.replacements},
        )


@dataclass(frozen=True)
class _RegionRules:
    """Builds the SQL of the filters. Its aliases start with `scope_`, so they shadow no table."""

    regions: tuple[str, ...]

    def build_filter(self, table: TableClause) -> TableFilter | None:
        """Return the filter of `table`. A table without a rule is refused, so a new one is safe."""
        match name := table.name:
            case _ if name in _SHARED_TABLES or name in _SEGMENT_TABLES:
                return None
            case _ if name in _APPEND_ONLY_TABLES:
                return TableFilter("false")
            case _ if "customer_no" in table.c:
                return TableFilter(self._match_customer(f"{name}.customer_no"))
            case "lead_states":
                lead = f"{self._select_leads(f'{name}.campaign_id')} AND rank = {name}.rank"
                return TableFilter(f"EXISTS (SELECT {lead})")
            case "inspection_submissions":
                return TableFilter(self._match_submission(name))
            case "inspection_photos":
                return TableFilter(self._match_inspection(f"{name}.visit_id"))
            case "feed_log":
                # The feeds check the customer of each entry, or else these regions.
                is_own = self._match_all("unnest(sender_regions)")
                own_regions = f"CASE WHEN {is_own} THEN sender_regions END"
                return TableFilter(replacements={"sender_regions": own_regions})
            case "campaigns":
                return self._build_campaign_filter()
            case "jobs":
                return self._build_job_filter()
            case "area_values":
                return TableFilter(f"{name}.region ~ {self._pattern}")
            case "api_keys":
                has_region = f"(SELECT bool_or(item ~ {self._pattern}) FROM unnest(regions) item)"
                return TableFilter(f"regions IS NULL OR {has_region}")
        raise build_region_error(self.regions)

    @cached_property
    def _pattern(self) -> str:
        """A literal of the regular expression that matches each region in any letter case.

        Postgres folds only ASCII letters under the C locale. Every character is escaped.
        """

        def match_character(character: str) -> str:
            cases = {character, character.lower(), character.upper()}
            return f"[{''.join(rf'\U{ord(case):08x}' for case in sorted(cases) if len(case) == 1)}]"

        return f"'^({'|'.join(''.join(map(match_character, name)) for name in self.regions)})$'"

    def _match_customer(self, customer_no: str) -> str:
        """Match if a current record states one of the regions, and none states another."""
        # The outer query is a semi-join, so the costly inner one runs only for likely customers.
        return f"""EXISTS (
            SELECT FROM customers AS scope_any
            WHERE scope_any.customer_no = {customer_no} AND scope_any.region ~ {self._pattern} AND (
                SELECT bool_and(region ~ {self._pattern}) FROM (
                    SELECT DISTINCT ON (utility) region FROM customers AS scope_versions
                    WHERE scope_versions.customer_no = scope_any.customer_no
                    ORDER BY utility, valid_from DESC NULLS LAST, import_id DESC
                ) AS scope_records
            )
        )"""

    def _match_all(self, regions: str) -> str:
        """Match if the set-returning function `regions` has rows, and only of these regions."""
        return f"(SELECT bool_and(btrim(item) ~ {self._pattern}) FROM {regions} AS item)"

    def _match_request(self, table_name: str) -> str:
        """Match a `CampaignRequest` that is confined to these regions."""
        return self._match_all(f"json_array_elements_text({table_name}.request -> 'region')")

    def _select_leads(self, campaign_id: str) -> str:
        return f"""FROM leads AS scope_leads WHERE scope_leads.campaign_id = {campaign_id}
            AND {self._match_customer("scope_leads.customer_no")}"""

    def _match_submission(self, row: str) -> str:
        """Match by the customer or, if its sender knew no such customer, by their regions."""
        customer_no = f"""(SELECT customer_no FROM customer_numbers AS scope_numbers
            WHERE scope_numbers.customer_id = {row}.customer_id)"""
        return f"""({self._match_customer(customer_no)}
            OR starts_with({row}.review_reason, 'unknown_')
            AND {self._match_all(f"unnest({row}.sender_regions)")})"""

    def _match_inspection(self, uuid: str) -> str:
        """Match by the last version of an inspection: accepted, voided or submitted."""
        is_visible = self._match_customer("scope_row.customer_no")
        conditions = {
            "inspections": is_visible,
            "inspection_versions": f"voided AND {is_visible}",
            "inspection_submissions": "superseded_at IS NULL AND review_status <> 'accepted' AND "
            + self._match_submission("scope_row"),
        }
        return " OR ".join(
            f"EXISTS (SELECT FROM {name} AS scope_row WHERE scope_row.id = {uuid} AND {condition})"
            for name, condition in conditions.items()
        )

    def _build_campaign_filter(self) -> TableFilter:
        """Show a campaign that reaches beyond the regions with the figures of their leads alone."""
        is_confined = self._match_request("campaigns")
        leads = self._select_leads("campaigns.id")
        agreement = "avg((scope_leads.oracle ->> 'agrees')::boolean::integer)::float8"
        partial_values = {
            "forecast": "NULL",
            "counts": "NULL",
            "request": f"""(SELECT coalesce(json_object_agg(key, value), '{{}}')
                FROM json_each(request) WHERE key IN ({_NEUTRAL_REQUEST_FIELDS}))""",
            "oracle": f"""(SELECT json_build_object(
                'leads', {agreement}, 'low_scorers', NULL, 'rules', json_build_object(),
                'area_only', count(*) FILTER (WHERE (scope_leads.oracle ->> 'area_only')::boolean)
            ) {leads})""",
        }
        replacements = {
            "size": f"(SELECT count(*)::integer {leads})",
            "oracle_agreement": f"(SELECT {agreement} {leads})",
            # They quote feed checks and hit rates of the whole customer base.
            "notes": "'[]'::json",
        } | {
            name: f"CASE WHEN {is_confined} THEN {name} ELSE {value} END"
            for name, value in partial_values.items()
        }
        return TableFilter(f"{is_confined} OR EXISTS (SELECT {leads})", replacements)

    def _build_job_filter(self) -> TableFilter:
        """Show the jobs of confined campaigns. An unattended one may fail with the feed checks."""
        is_attended = "NOT (jobs.request ->> 'unattended')::boolean"
        return TableFilter(
            f"CASE WHEN jobs.kind = 'campaign' THEN {is_attended} AND "
            f"{self._match_request('jobs')} END",
            {"result": """(result::jsonb || '{"notes": []}')::json"""},
        )
