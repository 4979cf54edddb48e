"""Hate against the rest."""

from sklearn.metrics import accuracy_score, f1_score, precision_score, recall_score, roc_auc_score

from hatesift_models.network.weights import Array


def hate_metrics(hate: Array, flagged: Array, scores: Array) -> dict[str, float]:
    """A figure that the data cannot give, such as AUC with one class, is left out."""
    figures = {"accuracy": accuracy_score(hate, flagged), "macro_f1": f1_score(hate, flagged, average="macro")}
    if hate.any() and not hate.all():
        figures["auc"] = roc_auc_score(hate, scores)
    if flagged.any():
        figures["precision"] = precision_score(hate, flagged)
    if hate.any():
        figures["recall"] = recall_score(hate, flagged)
    if not hate.all():
        figures["specificity"] = recall_score(~hate, ~flagged)
    return {name: round(float(value), 4) for name, value in figures.items()}
