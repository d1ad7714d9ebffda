"""Which CodeArtifact repository a release goes to, and how to reach it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import boto3
from botocore.exceptions import BotoCoreError, ClientError, NoRegionError

from release.project import ReleaseError

_USAGE = "make publish DOMAIN=my-domain REPOSITORY=my-repository"
_SHORTEST_TOKEN_SECONDS = 900
_VARIABLES = {
    "DOMAIN": (r"[a-z][a-z0-9-]{0,48}[a-z0-9]", "2 to 50 lower-case letters, digits and inner hyphens, a letter first"),
    "REPOSITORY": (r"[A-Za-z0-9][A-Za-z0-9._-]{1,99}", "2 to 100 letters, digits and, after the first, . _ or -"),
    "DOMAIN_OWNER": (r"[0-9]{12}", "an account id of 12 digits"),
    "REGION": (r"[a-z]+(-[a-z]+)+-[0-9]+", "a region, such as eu-west-1"),
    "DRY_RUN": (r"[01]", "1 for a dry run, or 0"),
}


@dataclass(frozen=True)
class Access:
    pypi_url: str
    npm_url: str
    token: str = field(repr=False)


@dataclass(frozen=True)
class Destination:
    domain: str
    repository: str
    owner: str | None
    region: str | None
    profile: str | None
    dry_run: bool

    @classmethod
    def from_variables(cls, variables: Mapping[str, str]) -> Self:
        """From the variables of `make publish`. An empty one counts as not given."""
        problems = [
            f"{name} is missing, as in: {_USAGE}" for name in ("DOMAIN", "REPOSITORY") if not variables.get(name)
        ]
        for name, (pattern, expected) in _VARIABLES.items():
            if (value := variables.get(name)) and not re.fullmatch(pattern, value):
                problems.append(f"{name} is {value!r}, but must be {expected}")
        if problems:
            raise ReleaseError("\n".join(problems))
        return cls(
            domain=variables["DOMAIN"],
            repository=variables["REPOSITORY"],
            owner=variables.get("DOMAIN_OWNER") or None,
            region=variables.get("REGION") or None,
            profile=variables.get("PROFILE") or None,
            dry_run=variables.get("DRY_RUN") == "1",
        )

    def __str__(self) -> str:
        details = {"of account": self.owner, "in": self.region, "with profile": self.profile and repr(self.profile)}
        given = (f"{words} {value}" for words, value in details.items() if value)
        return " ".join([f"{self.domain}/{self.repository}", *given])

    def sign_in(self) -> Access:
        domain: dict[str, Any] = {"domain": self.domain, **({"domainOwner": self.owner} if self.owner else {})}
        try:
            client = boto3.Session(profile_name=self.profile, region_name=self.region).client("codeartifact")
            pypi = client.get_repository_endpoint(**domain, repository=self.repository, format="pypi")
            npm = client.get_repository_endpoint(**domain, repository=self.repository, format="npm")
            token = client.get_authorization_token(**domain, durationSeconds=_SHORTEST_TOKEN_SECONDS)
        except NoRegionError:
            raise ReleaseError("no AWS region is configured: give one, such as REGION=eu-west-1") from None
        except (BotoCoreError, ClientError) as error:
            raise ReleaseError(f"cannot sign in to {self}: {error}") from None
        pypi_url, npm_url = (one["repositoryEndpoint"].rstrip("/") + "/" for one in (pypi, npm))
        return Access(pypi_url, npm_url, token["authorizationToken"])
