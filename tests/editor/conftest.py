import pytest_asyncio
import pytest_lsp
from lsprotocol import types

from tests.editor.session import SERVER, Session


@pytest_lsp.fixture(scope="session", config=pytest_lsp.ClientServerConfig(server_command=SERVER))
async def client(lsp_client: pytest_lsp.LanguageClient):
    capabilities = pytest_lsp.client_capabilities("visual-studio-code")
    await lsp_client.initialize_session(types.InitializeParams(capabilities))
    yield
    await lsp_client.shutdown_session()


@pytest_asyncio.fixture(loop_scope="session")
async def editor(client, tmp_path):
    folder = tmp_path / "my nets & more"
    folder.mkdir()
    session = Session(client, folder)
    yield session
    await session.close_all()
    assert not client.messages  # where pygls reports an exception in a handler
