"""Results for people and CI: terminal, HTML and JUnit."""
