# Synthesizes your app on every pull request. Copy it to .github/workflows/ in the app's repository, whose
# requirements.txt names cdk-settle.
#
# Synth needs neither Docker nor AWS credentials: the role is only for reading cdk-settle from CodeArtifact. Commit
# cdk.context.json, so that lookups need none either.
#
# Set the variables CODEARTIFACT_DOMAIN, CODEARTIFACT_REPOSITORY, CODEARTIFACT_REGION, CODEARTIFACT_READ_ROLE_ARN and,
# for another account's domain, CODEARTIFACT_DOMAIN_OWNER. The repository needs PyPI as an upstream.
name: Synth

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read
  id-token: write

jobs:
  synth:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: actions/setup-node@v5
        with:
          node-version: 22

      # Leave out these two steps, and id-token above, if you install from a git URL or a wheel.
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.CODEARTIFACT_READ_ROLE_ARN }}
          aws-region: ${{ vars.CODEARTIFACT_REGION }}
      - name: Point pip at CodeArtifact
        run: >
          aws codeartifact login --tool pip --domain "$DOMAIN" --repository "$REPOSITORY"
          ${OWNER:+--domain-owner "$OWNER"}
        env:
          DOMAIN: ${{ vars.CODEARTIFACT_DOMAIN }}
          OWNER: ${{ vars.CODEARTIFACT_DOMAIN_OWNER }}
          REPOSITORY: ${{ vars.CODEARTIFACT_REPOSITORY }}

      - run: pip install --requirement requirements.txt
      - run: npm install --global aws-cdk@2
      - name: Synthesize
        run: cdk synth --quiet --no-lookups
      - uses: actions/upload-artifact@v4
        with:
          name: cdk.out
          path: cdk.out
