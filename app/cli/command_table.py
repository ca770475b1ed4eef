"""Every command's public name, function, audit policy and summary."""

from collections.abc import Mapping
from dataclasses import dataclass

from app.cli.audit import AuditPolicy

type CommandTable = Mapping[str, CommandSpec | GroupSpec]


@dataclass(frozen=True)
class CommandSpec:
    """A command. `function_path` is "module:function", relative to `app.cli.commands`.

    `summary` is its line in its group's help. Its own help is the function's docstring.
    """

    function_path: str
    audit_policy: AuditPolicy
    summary: str
    # Whether it takes `--language`, as a command that writes reasons or a report does.
    has_language: bool = False


@dataclass(frozen=True)
class GroupSpec:
    """A group of subcommands."""

    summary: str
    commands: CommandTable


_CAMPAIGN: CommandTable = {
    "create": CommandSpec(
        "campaign_create:create_campaign", "always", "Create a campaign.", has_language=True
    ),
    "list": CommandSpec("campaigns:list_campaigns", "never", "List campaigns."),
    "report": CommandSpec(
        "campaign_report:show_report", "always", "Show or export a report.", has_language=True
    ),
    "unread": CommandSpec("campaigns:list_unread_customers", "always", "List unread customers."),
    "approve": CommandSpec("campaigns:approve_campaign", "always", "Approve a draft."),
    "remove": CommandSpec("fieldwork:remove_leads", "always", "Remove leads."),
    "assign": CommandSpec("fieldwork:assign_leads", "always", "Assign leads to inspectors."),
    "move": CommandSpec("fieldwork:move_leads", "always", "Move an inspector's leads."),
    "days": CommandSpec("fieldwork:plan_days", "always", "Plan inspectors' daily routes."),
    "leads": CommandSpec("leads:list_leads", "always", "List leads and their outcomes."),
    "close": CommandSpec("campaigns:close_campaign", "always", "Close a campaign."),
    "results": CommandSpec("campaign_results:show_results", "never", "Show the results."),
}
_CHANGES: CommandTable = {
    "inspections": CommandSpec("changes:list_inspection_changes", "always", "List changed ones."),
    "leads": CommandSpec("changes:list_lead_changes", "always", "List a campaign's changed ones."),
}
_CUSTOMER: CommandTable = {
    "export": CommandSpec(
        "customer_export:export_customer", "always", "Export a customer.", has_language=True
    ),
    "erase": CommandSpec("erasure:erase_customer", "always", "Erase a customer."),
    "export-erasures": CommandSpec("erasure_log:export_erasures", "always", "Export the log."),
    "replay-erasures": CommandSpec("erasure:replay_erasures", "always", "Replay an erasure log."),
}
_DATA: CommandTable = {
    "report": CommandSpec("data_report:show_data_report", "always", "Report on data quality."),
}
_EVALUATIONS: CommandTable = {
    "list": CommandSpec("evaluation_list:list_evaluations", "never", "List evaluations."),
    "report": CommandSpec(
        "evaluations:show_report", "always", "Show or export a report.", has_language=True
    ),
}
_MODELS: CommandTable = {
    "list": CommandSpec("models:list_models", "never", "List models."),
    "show": CommandSpec("models:show_model", "never", "Show a model."),
    "activate": CommandSpec("models:activate_model", "always", "Activate a model."),
    "rollback": CommandSpec("models:roll_back_model", "always", "Reactivate the previous model."),
}
_SCHEDULES: CommandTable = {
    "train": CommandSpec("schedules:schedule_training", "always", "Schedule training."),
    "score": CommandSpec("schedules:schedule_scoring", "always", "Schedule scoring."),
    "campaign": CommandSpec("schedules:schedule_campaign", "always", "Schedule a campaign."),
    "list": CommandSpec("schedules:list_schedules", "never", "List schedules."),
    "run": CommandSpec("schedule_run:run_schedule", "always", "Run a schedule's job now."),
    "pause": CommandSpec("schedules:pause_schedule", "always", "Pause a schedule."),
    "resume": CommandSpec("schedules:resume_schedule", "always", "Resume a paused schedule."),
    "remove": CommandSpec("schedules:remove_schedule", "always", "Remove a schedule."),
}
_IMPORTS: CommandTable = {
    "list": CommandSpec("import_history:list_imports", "never", "List file imports."),
    "rejects": CommandSpec("import_history:export_rejects", "always", "Export rejected rows."),
    "undo": CommandSpec("imports:undo_import", "always", "Undo an import."),
}
_MAPPINGS: CommandTable = {
    "save": CommandSpec("mappings:save_mapping", "always", "Save a mapping."),
    "list": CommandSpec("mappings:list_mappings", "never", "List saved mappings."),
    "remove": CommandSpec("mappings:remove_mapping", "always", "Remove a saved mapping."),
}
_PRICES: CommandTable = {
    "set": CommandSpec("prices:set_prices", "always", "Set a utility's prices."),
    "list": CommandSpec("prices:list_prices", "never", "List prices."),
}
_TIPS: CommandTable = {
    "add": CommandSpec("targeting:add_tip", "always", "Add a tip."),
    "list": CommandSpec("targeting:list_tips", "never", "List open tips."),
    "remove": CommandSpec("targeting:remove_tip", "always", "Remove a tip."),
}
_DO_NOT_VISIT: CommandTable = {
    "add": CommandSpec("targeting:add_exemptions", "always", "Exempt customers."),
    "list": CommandSpec("targeting:list_exemptions", "never", "List exemptions."),
    "remove": CommandSpec("targeting:remove_exemption", "always", "Remove an exemption."),
}
_INSPECTIONS: CommandTable = {
    "pending": CommandSpec("inspections:list_pending_outcomes", "always", "List pending outcomes."),
    "accept": CommandSpec("inspection_review:accept_outcomes", "always", "Accept outcomes."),
    "reject": CommandSpec("inspection_review:reject_outcomes", "always", "Reject outcomes."),
    "correct": CommandSpec("corrections:correct_inspection", "always", "Correct an inspection."),
    "void": CommandSpec("corrections:void_inspection", "always", "Void an inspection."),
    "history": CommandSpec("inspections:list_versions", "never", "List an inspection's versions."),
}
_BACK_BILLS: CommandTable = {
    "accept": CommandSpec(
        "back_bills:accept_back_bill", "always", "Accept a back-bill.", has_language=True
    ),
    "settings": CommandSpec("back_bill_settings:list_settings", "never", "List the settings."),
    "set": CommandSpec("back_bill_settings:set_settings", "always", "Change the settings."),
}
_CASES: CommandTable = {
    "list": CommandSpec("cases:list_cases", "always", "List cases.", has_language=True),
    "show": CommandSpec("cases:show_case", "always", "Show a case's months.", has_language=True),
}
_ATTACHMENTS: CommandTable = {
    "add": CommandSpec("attachments:add_attachment", "always", "Attach a PDF."),
    "list": CommandSpec("attachments:list_attachments", "never", "List attachments."),
    "download": CommandSpec("attachments:download_attachment", "always", "Download an attachment."),
    "remove": CommandSpec("attachments:remove_attachment", "always", "Remove an attachment."),
}
_FINDINGS: CommandTable = {
    "list": CommandSpec("findings:list_findings", "never", "List finding codes."),
    "set": CommandSpec("findings:set_finding", "always", "Map a code to a loss type."),
    "remove": CommandSpec("findings:remove_finding", "always", "Remove a code."),
}
_STATUSES: CommandTable = {
    "list": CommandSpec("statuses:list_statuses", "never", "List classified statuses."),
    "set": CommandSpec("statuses:set_status", "always", "Classify a status."),
    "remove": CommandSpec("statuses:remove_status", "always", "Remove a status."),
}
_ORACLE: CommandTable = {
    "list": CommandSpec("oracle:list_rules", "never", "List rules."),
    "set": CommandSpec("oracle:set_rule", "always", "Add or replace a rule."),
    "enable": CommandSpec("oracle:enable_rule", "always", "Enable a rule."),
    "disable": CommandSpec("oracle:disable_rule", "always", "Disable a rule."),
    "remove": CommandSpec("oracle:remove_rule", "always", "Remove a rule."),
}
_JOBS: CommandTable = {
    "list": CommandSpec("jobs:list_jobs", "never", "List jobs."),
    "cancel": CommandSpec("jobs:cancel_job", "always", "Cancel a job."),
    "workers": CommandSpec("worker_count:count_workers", "never", "Count live workers."),
}
_KEYS: CommandTable = {
    "create": CommandSpec("keys:create_key", "always", "Create a key."),
    "list": CommandSpec("keys:list_keys", "never", "List keys."),
    "revoke": CommandSpec("keys:revoke_key", "always", "Revoke a key."),
    "link": CommandSpec("keys:create_sign_in_link", "always", "Create a console sign-in link."),
}
_USERS: CommandTable = {
    "list": CommandSpec("users:list_users", "never", "List users."),
    "block": CommandSpec("users:block_user", "always", "Block a user."),
    "unblock": CommandSpec("users:unblock_user", "always", "Unblock a user."),
}
_WEBHOOKS: CommandTable = {
    "add": CommandSpec("webhooks:add_webhook", "always", "Add a webhook."),
    "list": CommandSpec("webhooks:list_webhooks", "never", "List webhooks."),
    "remove": CommandSpec("webhooks:remove_webhook", "always", "Remove a webhook."),
    "deliveries": CommandSpec("webhooks:list_deliveries", "never", "List deliveries."),
    "retry": CommandSpec("webhooks:retry_deliveries", "always", "Retry undelivered events."),
}

COMMAND_TABLE: CommandTable = {
    "demo": CommandSpec(
        "demo:run_demo", "always", "Run a campaign on simulated data.", has_language=True
    ),
    "simulate": CommandSpec("simulate:simulate_utility", "never", "Write simulated data files."),
    "import": CommandSpec("imports:import_file", "always", "Import records from a file."),
    "export": CommandSpec("exports:export_records", "always", "Export records to a file."),
    "train": CommandSpec("training:train_model", "always", "Train a model."),
    "metrics": CommandSpec("metrics:compute_metrics", "never", "Compute confusion-matrix metrics."),
    "evaluate": CommandSpec(
        "evaluations:run_evaluation", "always", "Backtest on inspections.", has_language=True
    ),
    "score": CommandSpec("scoring:score_customers", "always", "Score customers."),
    "balance": CommandSpec("energy_balance:show_balance", "with_out", "Show the energy balance."),
    "losses": CommandSpec(
        "losses:show_losses", "never", "Estimate what is still lost.", has_language=True
    ),
    "back-bill": CommandSpec(
        "back_bills:show_back_bill", "always", "Calculate a loss's back-bill.", has_language=True
    ),
    "dossier": CommandSpec(
        "dossiers:export_dossier", "always", "Write a loss's dossier.", has_language=True
    ),
    "results": CommandSpec(
        "programme_results:show_programme_results", "with_out", "Show the results of all campaigns."
    ),
    "health": CommandSpec("health:show_health", "never", "Check the feed, drift and hit rates."),
    "serve": CommandSpec("serve:run_server", "never", "Serve the API and the console."),
    "worker": CommandSpec("worker:run_worker", "never", "Run queued jobs."),
    "migrate": CommandSpec("migrate:migrate_database", "never", "Upgrade the database schema."),
    "audit": CommandSpec("audit_log:list_audit_entries", "never", "List audit log entries."),
    "backup": CommandSpec("backup:back_up_database", "always", "Write a backup."),
    "restore": CommandSpec("restore:restore_database", "always", "Restore a backup."),
    "resume": CommandSpec("resume:resume_access", "always", "Resume suspended keys and webhooks."),
    "campaign": GroupSpec("Create, run and report on campaigns.", _CAMPAIGN),
    "changes": GroupSpec("List what changed since an earlier call.", _CHANGES),
    "customer": GroupSpec("Export or erase all of one customer's data.", _CUSTOMER),
    "data": GroupSpec("Check the imported records.", _DATA),
    "evaluations": GroupSpec("List evaluations, and export their reports.", _EVALUATIONS),
    "models": GroupSpec("List, show and activate trained models.", _MODELS),
    "schedules": GroupSpec("Schedule training, scoring and campaigns.", _SCHEDULES),
    "imports": GroupSpec("List and undo imports, and export their rejects.", _IMPORTS),
    "mappings": GroupSpec("Store import mappings by name.", _MAPPINGS),
    "prices": GroupSpec("Set energy prices and the cost of an inspection.", _PRICES),
    "tips": GroupSpec("Record tips about customers to inspect.", _TIPS),
    "do-not-visit": GroupSpec("Exempt customers from all campaigns.", _DO_NOT_VISIT),
    "inspections": GroupSpec("Review, correct or void stored inspections.", _INSPECTIONS),
    "back-bills": GroupSpec("Accept back-bills, and set how they are calculated.", _BACK_BILLS),
    "cases": GroupSpec("Follow up confirmed losses: billing, and consumption since.", _CASES),
    "attachments": GroupSpec("Attach PDFs to inspections.", _ATTACHMENTS),
    "findings": GroupSpec("Map finding codes to loss types.", _FINDINGS),
    "statuses": GroupSpec("Classify contract statuses as active or inactive.", _STATUSES),
    "oracle": GroupSpec("Edit the rules that check a lead's reasons.", _ORACLE),
    "jobs": GroupSpec("List and cancel jobs.", _JOBS),
    "keys": GroupSpec("Create, list and revoke API keys.", _KEYS),
    "users": GroupSpec("List and block single sign-on users.", _USERS),
    "webhooks": GroupSpec("Notify other systems of jobs, approvals and outcomes.", _WEBHOOKS),
}
