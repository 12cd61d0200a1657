"""The papers' quantitative statements. Each module's `claims` checks one topic's."""
