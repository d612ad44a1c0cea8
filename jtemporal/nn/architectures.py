"""The shapes of well-known checkpoints, for compiling without downloading them."""

from jtemporal.files import read_json
from jtemporal.nn import hub
from jtemporal.nn.bart import BartConfig
from jtemporal.nn.bert import BertConfig
from jtemporal.nn.pretrained import bart_config, bert_config

_DROPOUT = 0.1
_KNOWN: dict[str, BartConfig | BertConfig] = {
    "facebook/bart-large": BartConfig(attention_dropout=_DROPOUT, activation_dropout=_DROPOUT),
    "google-bert/bert-base-uncased": BertConfig(),
}


def architecture(source: str) -> BartConfig | BertConfig:
    """Any other is read from its hub copy, or from a folder that need hold only ``config.json``."""
    if source in _KNOWN:
        return _KNOWN[source]
    path = hub.locate(source) / "config.json"
    record = read_json(path)
    return bart_config(record, path) if record.get("model_type") == "bart" else bert_config(record, path)
