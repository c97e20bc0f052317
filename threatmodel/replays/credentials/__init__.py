"""The recorded calls that carried a credential."""
