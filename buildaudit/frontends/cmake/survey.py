from buildaudit.roles import role_of_name


def is_debug(name: str) -> bool:
    return role_of_name(name) == "debug"
