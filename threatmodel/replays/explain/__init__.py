"""Why a call gets its decision."""
