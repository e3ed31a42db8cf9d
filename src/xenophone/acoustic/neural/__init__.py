"""The neural acoustic model: a frozen pretrained encoder, and a small head that scores any IPA phone."""
