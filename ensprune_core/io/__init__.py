"""Tables and predictions in; models in and out."""
