# Runs every notebook in notebooks/, so that a fork of the course tests its own lessons.
name: Lessons

on:
  push:
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: lessons-${{ github.ref }}
  cancel-in-progress: true

jobs:
  lessons:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
          cache: pip
          cache-dependency-path: pyproject.toml
      - name: Keep the downloads and the trained text models for the next run
        uses: actions/cache@v4
        with:
          path: |
            ~/.cache/teachkit
            ~/.cache/huggingface
          key: lessons-${{ hashFiles('teachkit/**/*.py') }}
          restore-keys: lessons-
      - run: make lessons
