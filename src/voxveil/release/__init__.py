"""What leaves the building: pseudonyms, the ledger, the data card and the publishing."""
