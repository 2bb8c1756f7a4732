"""Models, as Gemini's model list describes them."""

from anyport.core.json import Json, present
from anyport.core.profile import Model

ACTIONS = ("generateContent", "streamGenerateContent", "countTokens")


def model_entry(model: Model) -> Json:
    profile = model.profile
    return present(
        name=f"models/{model.name}",
        baseModelId=model.name,
        version="001",
        displayName=model.name,
        description=f"{model.name} on the backend {model.backend}",
        inputTokenLimit=profile.window,
        outputTokenLimit=profile.max_output or profile.window,
        supportedGenerationMethods=ACTIONS if model.chat else (),
        thinking=profile.reasoning,
    )
