"""Synonyms of the standard cell values, for suggesting a mapping.

The vocabulary is model-made, in Spanish, Portuguese, French, German, Italian and English. Each
pattern matches from the start of a word, in lower-case ASCII text with single spaces.
"""

import re

from models.core.text import tokenize_name

_YES = r"^(1|true|yes|y|x|s|si|sim|oui|ja|j|verdadeiro|verdadero|vero|vrai|wahr|positi\w+)$"
_NO = r"^(0|false|no|n|nao|non|nein|falso|faux|falsch|negati\w+)$"
_NEGATION = r"(no|not|non|nao|sin|sem|sans|senza|ohne|without|pas|nicht)\b|kein|nessun|aucun|ningun"
_NEGATION += r"|nenhum|nada\b|descartad"
_TAMPERING = r"manipul|tamper|adulter|manomiss|manomess|trafiq|falsifi|violad|violac|iman\b|ima\b"
_TAMPERING += r"|magnet|aimant"
_BYPASS = r"by ?pass|enganche|puente|desvio|gato\b|derivac|derivat|clandestin|umgeh|uberbruck"
_BYPASS += r"|contourn|abusiv|doble acometida|(conexion|ligacao|acometida) (direc?ta|i+legal)"
_BYPASS += r"|(illegal|direct) connection|(branchement|raccordement) (direct|illicite|sauvage)"
_FAULT = r"averi|avari|defe[ick]|defaut|defaill|fault|fall[ao]|falha|guast|panne|storung|queimad"
_FAULT += r"|quemad|malfun|(medidor|contador) parado"
_LOSS = r"fraud|frod|betrug|theft|hurto|robo|furto|roubo|vol\b|diebstahl|anomal|irregol|irregul"
_LOSS += rf"|unregelm|inciden|befund|auffallig|procedente|{_TAMPERING}|{_BYPASS}|{_FAULT}"
_CLEAN = r"ok\b|normal|correc?t|corrett|conform|regular|regolar|ordnung|in order|unauffallig"
_CLEAN += r"|improcedente|ras$|limpi?[oa]|bien$"
_NOTHING_FOUND = r"^(nada (consta|encontrado|a \w+)|sin novedad|rien a signaler|nothing found)$"

# By column, the pattern of each standard value. The first match applies.
_PATTERNS: dict[str, dict[str | bool, str]] = {
    "outcome": {
        "inconclusive": r"inconclu|(no|non|nao) conclu|sospech|suspe|sospett|verdacht|soupcon"
        r"|dudos|duvid|douteu|dubbi|unklar|unclear|indetermin|pendiente|pendente|pending"
        r"|pos+i[bv]|proba[bv]|provav|presunt|indicio",
        "no_access": rf"({_NEGATION})\w* (\w+ )?(acc?es|zugang|zutritt|angetroffen)|inacc?es"
        r"|ausen|absen|assen|abwesend|impedi|cerrad|fechad|ferme|chius|refus|recus|not (at )?home",
        "vacant": r"vacan|vaci[oa]|vazi[oa]|vag[oa]\b|deshabit|desabit|desocup|inoccup|inhabite"
        r"|disabit|unoccupied|unbewohnt|leerst|abandon",
    },
    "ntl_type": {"BM": _BYPASS, "MT": _TAMPERING, "FB": _FAULT},
    "utility": {
        "gas": r"ga[sz]\b|erdgas|^g$|gn$",
        "water": r"agua|eau\b|wasser|trinkwasser|acqua|water",
        "electricity": r"ele[ck]?t+r|^elec$|luz\b|luce\b|strom|^ee?$|^energia$|^power$",
        "fuel": r"fuel|combust|carburant|gasoleo|gasoil|diesel|heizol|kraftstoff|fioul",
    },
    "estimated": {
        True: r"estim|stimat|geschatzt|schatzung|media\b|calculad|^e$",
        False: r"real|reel|actual|lid[oa]\b|leid[oa]\b|medid[oa]\b|releve|abgelesen|effettiv|^r$",
    },
    "reading_type": {
        "cancellation": r"anula|annul|cancel|storn|estorn",
        "adjustment": r"ajust|adjust|rectific|retific|rettific|regulari[sz]a|korrektur|conguagli",
        "purchase": r"compra|recarga|achat|recharge|kauf|ricarica|acquist|top ?up",
        "regular": r"normal|ordinari|regular|regolar|periodic|turnus|real\b|estimad",
    },
    "event": {
        "cover_opened": r"tapa|tampa|capot|deckel|coperchio|cover",
        "magnet": r"magn|iman\b|ima\b|aimant",
        "reverse_flow": r"invers|revers|ruckfluss|rucklauf",
        "outage": r"apagon|apagao|coupure|ausfall|interru|falta de energia|power fail",
        "work": r"mantenimiento|manutenc|manutenz|maintenance|wartung|travaux",
        "reconnection": r"reconnec|reconex|religa|riallacc|entsperr",
        "disconnection": r"disconnec|desconex|distacc|sperrung",
        "holder_change": r"titular|titulaire|voltura|change of (holder|tenan)|move in\b",
    },
}
# Whole phrases that need no mapping. "Cobrado" is absent, since it means collected in Spanish and
# charged in Portuguese, and so is "cancelado", which means paid or cancelled.
_EXACT_PATTERNS = {
    "case_status": {
        "open": r"open|abiert[oa]|(em )?abert[oa]",
        "billed": r"billed|invoiced|(re)?fac?turad[oa]",
        "disputed": r"disputed|(in|en|em) disput[ae]|(disputad|reclamad|impugnad|contestad)[oa]"
        r"|en (reclamo|reclamacion|litigio)|em (contestacao|reclamacao|litigio)",
        "paid": r"paid|collected|pag(ad)?[oa]|(quitad|liquidad|saldad|arrecadad|recaudad)[oa]",
        "written_off": r"writ(ten|e) ?off|(dad[oa] )?de baja|(castigad|baixad)[oa]"
        r"|incobr(able|avel)",
    }
}


def find_exact_synonym(column: str, text: str) -> str | None:
    """Return the standard value of `column` that all of `text` certainly denotes, or None."""
    if column not in _EXACT_PATTERNS:
        return None
    phrase = _normalize_phrase(text)
    matches = (
        value for value, pattern in _EXACT_PATTERNS[column].items() if re.fullmatch(pattern, phrase)
    )
    return next(matches, None)


def suggest_value(column: str, text: str, header: str = "") -> str | bool | None:
    """Return the standard value of `column` that the cell `text` denotes, or None if unknown.

    `header` is the file's name for the column, which determines what yes and no mean.
    """
    if exact := find_exact_synonym(column, text):
        return exact
    phrase = _normalize_phrase(text.removesuffix(".0"))
    is_yes = _contains(_YES, phrase)
    if is_yes or _contains(_NO, phrase):
        if column == "outcome":
            # Under a header such as "Conforme" or "Sin fraude", yes is not a loss.
            is_inverted = _contains(f"{_CLEAN}|{_NEGATION}", _normalize_phrase(header))
            return None if is_inverted else "ntl" if is_yes else "clean"
        return is_yes if column in ("estimated", "presumed") else None
    if column == "outcome" and _contains(_NOTHING_FOUND, phrase):
        return "clean"
    is_negated = _contains(_NEGATION, phrase)
    if is_negated and column != "outcome":
        return None
    for value, pattern in _PATTERNS.get(column, {}).items():
        if _contains(pattern, phrase):
            return value
    return _suggest_conclusive_outcome(phrase, is_negated) if column == "outcome" else None


def _suggest_conclusive_outcome(phrase: str, is_negated: bool) -> str | None:
    has_loss, has_clean = _contains(_LOSS, phrase), _contains(_CLEAN, phrase)
    if not is_negated:
        return None if has_loss == has_clean else "ntl" if has_loss else "clean"
    # The negation must apply to the loss: "fraude sin contrato" is not clean.
    negated_loss = rf"^(\w+ )?({_NEGATION})\w* (\w+ )?({_LOSS})\w*( \w+)?$"
    starts_with_loss = _contains(f"^({_LOSS})", phrase)
    return "clean" if _contains(negated_loss, phrase) and not starts_with_loss else None


def _normalize_phrase(text: str) -> str:
    phrase = " ".join(tokenize_name(text[:100], r"[-_/]", r"[a-z0-9]+"))
    # In Portuguese, this "no" means "in the", and is not a negation.
    return re.sub(r" no (medidor|contador|ramal|local|imovel|padrao|lacre)\b", r" \1", phrase)


def _contains(pattern: str, phrase: str) -> bool:
    return bool(re.search(rf"\b(?:{pattern})", phrase))
