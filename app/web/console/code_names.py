"""The display names of the codes that several console pages show."""

from app.reporting.campaign_reports.lead_display import SOURCE_NAMES
from app.reporting.campaign_reports.status_names import CAMPAIGN_STATUS_NAMES, LEAD_STATUS_NAMES
from models.i18n.translation import TranslatedNames, gettext_noop

ROLE_NAMES = TranslatedNames(
    admin=gettext_noop("Admin"),
    analyst=gettext_noop("Analyst"),
    integrator=gettext_noop("Integrator"),
    viewer=gettext_noop("Viewer"),
    inspector=gettext_noop("Inspector"),
)
# The default text of `ui.badge`.
STATUS_NAMES = TranslatedNames(
    **CAMPAIGN_STATUS_NAMES.messages,
    **LEAD_STATUS_NAMES.messages,
    # Jobs and imports
    queued=gettext_noop("Queued"),
    running=gettext_noop("Running"),
    succeeded=gettext_noop("Succeeded"),
    failed=gettext_noop("Failed"),
    cancelled=gettext_noop("Cancelled"),
    undone=gettext_noop("Undone"),
    # Keys
    revoked=gettext_noop("Revoked"),
    suspended=gettext_noop("Suspended"),
    expired=gettext_noop("Expired"),
    # Outcomes
    accepted=gettext_noop("Accepted"),
    pending=gettext_noop("Pending"),
    rejected=gettext_noop("Rejected"),
    presumed=gettext_noop("Presumed"),
    # Model verdicts
    better=gettext_noop("Better"),
    unproven=gettext_noop("Unproven"),
    not_better=gettext_noop("Not better"),
    suspect=gettext_noop("Suspect"),
    # Alerts
    warning=gettext_noop("Warning"),
    failure=gettext_noop("Failure"),
)
SECTION_NAMES = TranslatedNames(
    overview=gettext_noop("Overview"),
    campaigns=gettext_noop("Campaigns"),
    outcomes=gettext_noop("Outcomes"),
    results=gettext_noop("Results"),
    customers=gettext_noop("Customers"),
    data=gettext_noop("Data"),
    models=gettext_noop("Models"),
    jobs=gettext_noop("Jobs"),
    schedules=gettext_noop("Schedules"),
    rules=gettext_noop("Rules"),
    keys=gettext_noop("Keys"),
)
LEAD_SOURCE_NAMES = TranslatedNames(
    model=gettext_noop("Model"),
    unsupervised=gettext_noop("Rules of thumb"),
    **SOURCE_NAMES.messages,
)
CASE_STATUS_NAMES = TranslatedNames(
    open=gettext_noop("Open case"),
    billed=gettext_noop("Billed"),
    disputed=gettext_noop("Disputed"),
    paid=gettext_noop("Paid"),
    written_off=gettext_noop("Written off"),
)
