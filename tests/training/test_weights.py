import torch

from shotseek.training.weights import merge, unfreeze


def adapted(dtype):
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Embedding(200, 200), *(torch.nn.Linear(200, 200) for _ in range(2)))
    model[2].weight = model[0].weight
    unfreeze(model.to(dtype), model, lora_rank=2)
    return model


def test_a_merged_model_computes_what_the_adapted_one_did_and_spares_a_tied_head():
    model, words = adapted(torch.float32), torch.arange(5)
    names = [name for name, each in model.named_parameters() if each.requires_grad]
    assert names == ["1.lora_A.default.weight", "1.lora_B.default.weight"]
    untrained = model(words)
    model[1].lora_B.default.weight.data.normal_()
    trained = model(words)
    torch.testing.assert_close(merge(model)(words), trained, atol=1e-3, rtol=1e-4)
    assert not torch.allclose(trained, untrained)
    assert list(model.state_dict()) == ["0.weight", "1.weight", "1.bias", "2.weight", "2.bias"]


def test_a_change_too_small_for_bfloat16_survives_on_average():
    model = adapted(torch.bfloat16)
    model[1].base_layer.weight.data[:100], model[1].base_layer.weight.data[100:] = 1.5, -1.5
    model[1].lora_A.default.weight.data.fill_(0.01)
    model[1].lora_B.default.weight.data.fill_(0.025)  # 0.001 in all, where a step is 0.008
    means = merge(model)[1].weight.double().view(2, -1).mean(dim=1)
    torch.testing.assert_close(means, torch.tensor([1.501, -1.499]).double(), atol=1e-4, rtol=0)
