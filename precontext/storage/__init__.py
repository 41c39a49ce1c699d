"""Tables, migrations, the job ledger and posting lists. All SQL is here."""
