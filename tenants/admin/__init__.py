"""The two admin sites and the parts that their pages are built from. See docs/admin-pages.md."""

from tenants.admin import audit, cities, mail, operator, portability, sign_ins, team  # noqa: F401 (they register their pages)
