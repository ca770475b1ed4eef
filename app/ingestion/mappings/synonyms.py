"""Synonyms of the standard column names, for finding the header row and suggesting a mapping."""

import re
from functools import lru_cache

from app.ingestion.mappings.units import UNIT_SCALES, find_unit
from models.core.text import tokenize_name

_SYNONYMS = {
    "customer_id": "customer client cliente kunde kunden consumer cons account cuenta cups mpan "
    "mprn prm pdl pce pod nmi nis suministro contrato contract uc instalacao abonado premise id "
    "unidadeconsumidora consumidor cpe cil cui matricula poliza nic niu puntosuministro "
    "pontoentrega localconsumo instalacion usuario utenza",
    "utility": "fuel commodity service servicio energytype supplytype metertype countertype "
    "sparte servico tiposuministro tiposervicio tiposervico tipoenergia vector",
    "region": "zone zona province provincia state area regiao bundesland departement regional uf "
    "departamento comunidad regione",
    "district": "distrito municipio municipality town city ciudad commune barrio bairro ort "
    "concelho cidade localidad localidade poblacion freguesia comuna comune",
    "tariff": "tarifa tarif rate tipotarifa tarifftype ratecode peaje tarifaacceso tarifario "
    "classe classeconsumo subgrupo modalidadetarifaria opcaotarifaria tariffa",
    "contract_status": "status estado statut situacao situacion estadocontrato situacaocontrato "
    "estadosuministro situacaoligacao",
    "contract_start": "creationdate created fechaalta connectiondate vertragsbeginn alta "
    "fechacontrato fechaaltacontrato iniciocontrato dataligacao datacontrato dataadesao "
    "datainiciocontrato fechainiciocontrato",
    "contract_end": "fechabaja disconnectiondate terminationdate vertragsende baja fincontrato "
    "fimcontrato datadesligamento datarescisao datafimcontrato fechafincontrato",
    "contracted_power_kw": "contractedpower power potencia potenciacontratada puissance "
    "demandacontratada cargainstalada potenzaimpegnata",
    "transformer_id": "transformer transformador trafo centrotransformacion postotransformacao ct",
    "name": "nombrecompleto nomecompleto "
    "nombre nom nome customername titular nombrecliente nomecliente nombretitular "
    "nometitular razonsocial razaosocial nombreapellidos",
    "address": "direccion adresse endereco domicilio morada logradouro direccionsuministro "
    "indirizzo",
    "latitude": "lat latitud",
    "longitude": "lon lng long longitud",
    "period_start": "start from desde inicio debut von startdate datefrom fechadesde fechainicio "
    "datainicio datainicial fechainicial inicioperiodo periododesde dataleituraanterior "
    "fechalecturaanterior",
    "period_end": "end to hasta fin bis enddate dateto fechahasta fechafin date fecha datum data "
    "day month mes mois period periodo timestamp datetime horodate readdate readingdate datadate "
    "billdate invoicedate fechalectura datereleve ablesedatum fim ate datafim datafinal "
    "fechafinal finperiodo fimperiodo periodohasta dataleitura dataleituraatual "
    "fechalecturaactual fechafactura datafatura mesreferencia referencia competencia mesano "
    "anomes dia",
    "consumption": "consumo consommation verbrauch usage use energy energia energie "
    "energieconsommee quantity billed consumofacturado consumofaturado consumomedido "
    "consumoactivo consumoativo consumototal consumomensual consumomensal energiaactiva "
    "energiaativa energiaconsumida volumen volume",
    "meter_id": "meter counter contador medidor compteur zahler serial seriecontador "
    "seriemedidor hidrometro contatore",
    "index_start": "oldindex previousindex previousreading lecturaanterior ancienindex "
    "leituraanterior lecturainicial leiturainicial",
    "index_end": "index newindex reading currentreading meterreading lectura lecturaactual "
    "nouvelindex zahlerstand leitura leituraatual leituraactual lecturafinal leiturafinal "
    "lettura",
    "multiplier": "factor coefficient constante constant ctratio multiplicador fator "
    "fatormultiplicacao constantemedidor",
    "estimated": "estimate estimada estimado estime lecturaestimada leituraestimada estimativa "
    "tipolectura tipoleitura",
    "interval": "hour hora heure stunde settlementperiod",
    "time": "uhrzeit clock",
    "exported": "export injection injected excedente vertida energiavertida einspeisung "
    "energiainjetada energiaexportada excedentes",
    "inspected_on": "inspectiondate visitdate fechainspeccion fechavisita datevisite date fecha "
    "data datainspecao datainspeccao datavisita datavistoria datafiscalizacao fecharevision "
    "fechaacta",
    "outcome": "result resultado resultat ergebnis target label flag fraud fraude "
    "resultadoinspeccion resultadoinspecao resultadovisita resultadovistoria dictamen parecer "
    "conclusion conclusao esito",
    "finding": "hallazgo anomaly anomalia irregularidad constat irregularidade constatacao",
    "recovered": "recuperado recoveredenergy energiarecuperada recuperada consumorecuperado",
    "inspector": "technician tecnico inspetor fiscal operario equipe equipa brigada",
    "occurred_on": "date fecha datum timestamp datetime eventdate eventtime data fechaevento "
    "dataevento",
    "event": "evento alarm alarma eventtype alarme tipoevento",
    "meter_type": "tipocontador tipomedidor",
    "meter_installed_on": "fechainstalacion datainstalacao",
    "bill_id": "factura fatura",
    "ntl_type": "losstype tipofraude tipoperdida tipoperda tipoanomalia tipoirregularidad "
    "tipoirregularidade",
    "notes": "observaciones observacoes observacao obs comentarios notas",
    "billed_amount": "amountbilled invoicedamount amountinvoiced montofacturado importefacturado "
    "valorfacturado totalfacturado valorfaturado totalfaturado montorefacturado valorrefaturado",
    "collected_amount": "amountcollected paidamount amountpaid montocobrado importecobrado "
    "montopagado importepagado valorpagado montorecaudado valorrecaudado valorarrecadado "
    "valorpago valorrecebido",
    "case_status": "status estado situacion situacao estadocaso situacaocaso statuscaso "
    "estadoexpediente estadocobro situacaocobranca",
    "inspection_id": "inspection inspeccion inspecao acta toi",
    "supplied": "energiasuministrada energiaentregada energiafornecida",
}
_STOP_WORD_TEXT = "id no nr nro num number numero nummer code cod codigo n de del da do du la el y"
_STOP_WORDS = set(_STOP_WORD_TEXT.split())
_COLUMNS_BY_SYNONYM: dict[str, list[str]] = {}
for _column, _synonyms in _SYNONYMS.items():
    for _synonym in (_column.replace("_", ""), *_synonyms.split()):
        _COLUMNS_BY_SYNONYM.setdefault(_synonym, []).append(_column)


def tokenize_header(header: str) -> list[str]:
    """Split `header` into lower-case ASCII tokens, at punctuation and camel-case boundaries."""
    # These patterns keep a unit such as kWh or m3 in one token.
    return tokenize_name(header, r"(?<=[a-z]{2})(?=[A-Z][a-z]|ID\b)", r"[a-z0-9]+")


def find_header_unit(header: str) -> str | None:
    """Return the first unit of measure in `header`, as it is spelled there, in lower case."""
    spelling, unit = find_unit(header) or ("", None)
    return spelling.lower().replace("³", "3") if unit in UNIT_SCALES else None


@lru_cache(4096)
def match_standard_columns(header: str) -> list[str]:
    """Return the standard columns that `header` may denote."""
    # The parentheses after the name of an amount hold its currency.
    if (name := re.sub(r"\([^()]*\)\s*$", "", header[:100])) != header[:100]:
        columns = match_standard_columns(name)
        if amounts := [column for column in columns if column.endswith("_amount")]:
            return amounts
    tokens, unit = tokenize_header(header[:100]), find_header_unit(header[:100])
    words = ("data" if token == "dt" else token for token in tokens)
    stem = "".join(word for word in words if word not in _STOP_WORDS and word not in (unit, "kva"))
    if unit and not stem:
        return ["consumption"]
    return _COLUMNS_BY_SYNONYM.get("".join(tokens)) or _COLUMNS_BY_SYNONYM.get(
        stem.removesuffix("nummer"), []
    )
