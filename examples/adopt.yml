# A GitHub Actions workflow for the repository that holds your Terraform code.
# Each night it proposes an owner for every grant that was made by hand, and takes out the imports that are applied.
# Findings of other repositories are only counted, so they do not fail it.
#
# To serve every team's repository from one workflow, set each team's `repository` in the settings, leave out
# `--repo .`, and use a token that may write to all of them, such as a GitHub App's.
name: Adopt role assignments

on:
  schedule:
    - cron: "17 3 * * 1-5"
  workflow_dispatch:

concurrency: adopt-role-assignments

permissions:
  id-token: write
  contents: write
  pull-requests: write

jobs:
  adopt:
    runs-on: ubuntu-latest
    env:
      RECONCILER_SCOPES: ${{ vars.RECONCILER_SCOPES }}
      RECONCILER_STATES_SOURCES: ${{ vars.RECONCILER_STATES_SOURCES }}
      # The settings have the teams and the exemptions. The store has what is acknowledged or scheduled for removal.
      RECONCILER_CONFIG: ${{ vars.RECONCILER_CONFIG }}
      RECONCILER_STORE: ${{ vars.RECONCILER_STORE }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      # A wheel's URL, or git+https://… with a commit.
      - run: pipx install "rbac-reconciler[adopt] @ $SOURCE"
        env:
          SOURCE: ${{ vars.RECONCILER_SOURCE }}

      # The identity needs Reader on the scopes and Storage Blob Data Reader on the states, the settings and the
      # store. If it may also write to the store, `remediate` spares the grants that wait for their apply.
      # A federated sign-in gives new tokens for only five minutes, so each command has its own.
      - uses: azure/login@v2
        with:
          client-id: ${{ vars.AZURE_CLIENT_ID }}
          tenant-id: ${{ vars.AZURE_TENANT_ID }}
          allow-no-subscriptions: true

      # With a GitHub App's token in the place of this one, the requests' own checks start by themselves.
      - run: rbac-reconciler adopt --repo . --pull-request --yes
        env:
          GITHUB_TOKEN: ${{ github.token }}

      - uses: azure/login@v2
        if: ${{ !cancelled() }}
        with:
          client-id: ${{ vars.AZURE_CLIENT_ID }}
          tenant-id: ${{ vars.AZURE_TENANT_ID }}
          allow-no-subscriptions: true

      - run: rbac-reconciler adopt --repo . --tidy --pull-request --yes
        if: ${{ !cancelled() }}
        env:
          GITHUB_TOKEN: ${{ github.token }}
