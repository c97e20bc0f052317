"""Which calls the rules ask about or deny, and the changes that one call or path suggests."""
