"""A folder of inventories and policies: its scopes and the candidates that change it."""
